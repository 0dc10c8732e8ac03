StructuredBuffer<uint> Sizes; RWStructuredBuffer<uint2> Out;
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  uint size = Sizes[i] & 15;
  if (size > 2) Out[i] = uint2(WavePrefixSum(size), WaveActiveSum(size) - size);
}
