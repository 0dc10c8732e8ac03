StructuredBuffer<float> A, B; RWStructuredBuffer<float> Out;
groupshared float left[16], right[16];
[numthreads(4, 4, 1)]
void main(uint2 id : SV_GroupThreadID, uint t : SV_GroupIndex) {
  float sum = 0;
  for (uint tile = 0; tile < 2; tile++) {
    left[t] = A[id.y * 8 + tile * 4 + id.x];
    right[t] = B[(tile * 4 + id.y) * 4 + id.x];
    GroupMemoryBarrierWithGroupSync();
    for (uint k = 0; k < 4; k++) sum += left[id.y * 4 + k] * right[k * 4 + id.x];
    GroupMemoryBarrierWithGroupSync();
  }
  Out[t] = sum;
}
