cbuffer Settings : register(b0) { uint width; float3 tint; };
StructuredBuffer<float> Weights : register(t0);
RWStructuredBuffer<float> Out : register(u0);
[numthreads(4, 1, 1)]
void BlurX(uint3 id : SV_DispatchThreadID) {
  float sum = 0;
  for (uint i = 0; i <= 2 * RADIUS; i++) sum += Weights[(id.x + i) % width];
  Out[id.x] = sum * tint.y;
}
