struct Vertex { float3 position; uint bones; float4 weights; };
StructuredBuffer<Vertex> In; StructuredBuffer<float4> Rows; RWStructuredBuffer<float3> Out;
[numthreads(16, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  Vertex v = In[i];
  float4 p = float4(v.position, 1);
  float3 sum = 0;
  for (uint n = 0; n < 4; n++) {
    uint bone = ((v.bones >> (n * 2)) & 15) * 3;
    sum += v.weights[n] * float3(dot(Rows[bone], p), dot(Rows[bone + 1], p), dot(Rows[bone + 2], p));
  }
  Out[i] = sum;
}
