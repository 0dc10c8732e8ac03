StructuredBuffer<float> Depth; RWStructuredBuffer<float> Out;
[numthreads(8, 4, 1)]
void main(uint2 id : SV_DispatchThreadID) {
  float z = Depth[id.y * 32 + id.x], open = 0;
  for (int n = 0; n < 8; n++) {
    float angle = n * 0.78539816f, radius = 1.0f + n * 0.5f;
    int x = clamp((int)id.x + (int)(cos(angle) * radius * 2.0f), 0, 31);
    int y = clamp((int)id.y + (int)(sin(angle) * radius * 2.0f), 0, 31);
    open += Depth[y * 32 + x] + 0.025f >= z ? 1.0f : 0.0f;
  }
  Out[id.y * 32 + id.x] = open / 8.0f;
}
