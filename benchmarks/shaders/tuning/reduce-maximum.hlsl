StructuredBuffer<float> In; RWStructuredBuffer<float> Best; RWStructuredBuffer<uint> Where;
groupshared float values[16]; groupshared uint places[16];
[numthreads(16, 1, 1)]
void main(uint i : SV_DispatchThreadID, uint t : SV_GroupIndex, uint g : SV_GroupID) {
  values[t] = In[i]; places[t] = i;
  for (uint span = 8; span > 0; span >>= 1) {
    GroupMemoryBarrierWithGroupSync();
    if (t < span && values[t + span] > values[t]) { values[t] = values[t + span]; places[t] = places[t + span]; }
  }
  if (t == 0) { Best[g] = values[0]; Where[g] = places[0]; }
}
