struct Visible { float3 centre; uint id; };
StructuredBuffer<float4> Spheres; AppendStructuredBuffer<Visible> Out;
cbuffer C { float4 planes[2]; };
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  float4 s = Spheres[i];
  for (uint p = 0; p < 2; p++)
    if (dot(planes[p].xyz, s.xyz) - planes[p].w < -s.w) return;
  Visible v = { s.xyz * 0.3f + s.w, i };
  Out.Append(v);
}
