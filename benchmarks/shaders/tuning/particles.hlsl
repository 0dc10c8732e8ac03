struct Particle { float3 position; float life; float3 velocity; uint flags; };
RWStructuredBuffer<Particle> All;
cbuffer C { float dt; float drag; };
[numthreads(32, 1, 1)]
void main(uint i : SV_DispatchThreadID) {
  Particle p = All[i];
  p.velocity = p.velocity * (1.0f - drag * dt) + float3(0, -9.8f, 0) * dt;
  p.position += p.velocity * dt;
  if (p.position.y < 0) { p.position.y = -p.position.y; p.velocity.y *= -0.6f; p.flags |= 2; }
  p.life = max(p.life - dt, 0.0f);
  All[i] = p;
}
