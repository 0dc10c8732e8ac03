StructuredBuffer<float4> Image; RWStructuredBuffer<float4> Out;
static const float WEIGHTS[3] = { 0.4026f, 0.2442f, 0.0545f };
[numthreads(8, 4, 1)]
void main(uint2 id : SV_DispatchThreadID) {
  float4 sum = 0;
  for (int d = -2; d <= 2; d++)
    sum += Image[id.y * 16 + clamp((int)id.x + d, 0, 15)] * WEIGHTS[abs(d)];
  Out[id.y * 16 + id.x] = sum;
}
