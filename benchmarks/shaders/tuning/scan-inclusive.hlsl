StructuredBuffer<uint> In; RWStructuredBuffer<uint> Out;
groupshared uint row[32];
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID, uint t : SV_GroupIndex) {
  row[t] = In[i];
  for (uint step = 1; step < 32; step <<= 1) {
    GroupMemoryBarrierWithGroupSync();
    uint left = t >= step ? row[t - step] : 0;
    GroupMemoryBarrierWithGroupSync();
    row[t] += left;
  }
  Out[i] = row[t];
}
