StructuredBuffer<float> In; AppendStructuredBuffer<uint> Kept;
cbuffer C { uint count; float threshold; };
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  if (i < count * 8 && In[i] > threshold) Kept.Append(i * 2 + 1);
}
