StructuredBuffer<float4> In; RWByteAddressBuffer Out;
[numthreads(16, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  float4 x = In[i];
  float scale = max(max(abs(x.x), abs(x.y)), max(abs(x.z), abs(x.w))) / 127.0f + 0.0001f;
  uint4 q = (uint4)((int4)round(x / scale) & 255);
  Out.Store(i * 8, q.x | q.y << 8 | q.z << 16 | q.w << 24);
  Out.Store(i * 8 + 4, asuint(scale));
}
