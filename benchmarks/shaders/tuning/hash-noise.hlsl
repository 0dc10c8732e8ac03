RWStructuredBuffer<float> Out;
cbuffer C { uint seed; };
uint mix(uint x) { x ^= x >> 15; x *= 0x2C1B3C6Du; x ^= x >> 12; x *= 0x297A2D39u; return x ^ (x >> 15); }
float lattice(uint x) { return (mix(x + seed) >> 8) / 16777216.0f; }
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  float x = i * 0.3f, f = frac(x);
  Out[i] = lerp(lattice((uint)x), lattice((uint)x + 1), f * f * (3.0f - 2.0f * f));
}
