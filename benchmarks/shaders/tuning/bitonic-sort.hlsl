RWStructuredBuffer<int> Keys;
groupshared int keys[16];
[numthreads(16, 1, 1)]
void main(uint t : SV_GroupIndex) {
  keys[t] = Keys[t];
  for (uint size = 2; size <= 16; size <<= 1)
    for (uint gap = size >> 1; gap > 0; gap >>= 1) {
      GroupMemoryBarrierWithGroupSync();
      int own = keys[t], other = keys[t ^ gap];
      GroupMemoryBarrierWithGroupSync();
      keys[t] = ((t & size) == 0) == ((t & gap) == 0) ? min(own, other) : max(own, other);
    }
  Keys[t] = keys[t];
}
