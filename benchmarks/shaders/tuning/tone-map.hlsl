StructuredBuffer<float3> Colour; RWStructuredBuffer<uint> Out;
cbuffer C { float exposure; };
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  float3 x = abs(Colour[i] * exposure);
  float3 mapped = saturate(x * (2.5f * x + 0.03f) / (x * (2.4f * x + 0.6f) + 0.14f));
  uint3 bytes = (uint3)(sqrt(mapped) * 255.0f + 0.5f);
  Out[i] = bytes.x | bytes.y << 8 | bytes.z << 16 | 0xFF000000u;
}
