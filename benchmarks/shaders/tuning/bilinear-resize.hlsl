StructuredBuffer<float> In; RWStructuredBuffer<float> Out;
[numthreads(8, 4, 1)]
void main(uint2 id : SV_DispatchThreadID) {
  float2 at = ((float2)id + 0.5f) * 0.6f + 0.5f, f = frac(at);
  uint2 p = (uint2)at;
  float top = lerp(In[p.y * 16 + p.x], In[p.y * 16 + p.x + 1], f.x);
  float bottom = lerp(In[p.y * 16 + p.x + 16], In[p.y * 16 + p.x + 17], f.x);
  Out[id.y * 16 + id.x] = lerp(top, bottom, f.y);
}
