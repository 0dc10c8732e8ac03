struct Light { float3 position; float range; };
StructuredBuffer<Light> Lights; StructuredBuffer<float3> Position, Normal; RWStructuredBuffer<float> Out;
[numthreads(16, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  float3 n = normalize(Normal[i] + float3(0, 0, 2.5f));
  float sum = 0.05f;
  for (uint k = 0; k < 3; k++) {
    float3 to = Lights[k].position - Position[i];
    float d = sqrt(dot(to, to) + 0.01f);
    sum += saturate(dot(n, to / d)) * saturate(1.0f - d / (Lights[k].range * 4.0f + 9.0f));
  }
  Out[i] = sum;
}
