// Every rewrite has a site here, and the outputs depend on each construct.
struct Base { uint a; };
struct Derived : Base { uint b; };
struct Bits { uint low : 3; int high : 4; };
struct Packed { uint p : 5; int q : 4; uint r : 30; };
struct Wide { uint c; uint64_t d; bool e; };
struct Pair { uint2 v; row_major uint2x2 m; };
struct Loose { row_major uint2x2 m; uint n; };
#pragma pack_matrix(column_major)
struct Held { uint2x3 n[2]; row_major uint3x2 r; };

StructuredBuffer<uint> In : register(t0);
RWStructuredBuffer<uint> Out : register(u1);
ConstantBuffer<Held> Constants : register(b2);
StructuredBuffer<Wide> Wides : register(t3);
RWByteAddressBuffer Raw : register(u4);
RWStructuredBuffer<Packed> Packs : register(u5);

static const uint Table[4] = {7, 11, 13, 17};
static uint total;
static uint calls = 0;
groupshared uint counter;
groupshared uint grid[2][3];

uint grow(inout uint2 v, out uint w[2]) { v += 3; w[0] = v.x; w[1] = 7; return v.y; }
void twice(inout float f) { f *= 2; }
template <typename T> uint last(T a) { a[1] += 2; return a[1]; }
uint2 both(uint x) { if (x > 2) return x; return uint2(x, 9); }
uint next(uint step = 5) { calls += step; return calls; }

uint search(uint x) {
  for (uint i = 0; i < 4; i++) {
    for (uint j = 0; j < 4; j++) {
      switch (j) { case 1: if (i + j == x) return 100 + i; break; default: break; }
      if (i * j == x) return 200 + j;
    }
    x += 1;
  }
  return x;
}

uint vectors(uint x) {
  uint3 v = uint3(uint2(x, 2), 5);
  uint2x2 m = {x, 1, 2, 3};
  Pair p = {v.xy, m}, q = (Pair)x;
  Pair k = {1, 2, uint2x2(3, 4, 5, 6)};
  Derived d; d.a = x; d.b = 4;
  Bits bits; bits.low = x + 5; bits.high = x * 3; bits.low += 3;
  Loose loose; loose.m = m; loose.n = x;
  uint w[2];
  uint sum = grow(p.v, w);
  twice(sum);
  q = p;
  m = q.m + m;
  m[1] = max(p.v, w[1]).yx;
  v[x % 3] = (uint)((x > 1) + (x > 2));
  int3 less = v < 3;
  v.zx -= -less.xy;
  sum += (both(x) + both(both(x).y)).y;
  sum += dot(Constants.n[x & 1][1], uint3(1, 10, 100)) * Constants.r[2][1];
  sum += x++ * 3;
  sum += last(w) + last(v) + (x << (x + 30)) + (m * m)[1][0] + v.zx[x & 1] + m._m10_m01[1];
  sum += dot(select(v > 2, v, 6u), uint3(1, 10, 100)) + countbits(sum) + firstbitlow(x) + reversebits(x);
  sum += Wides[x & 1].c + (uint)Wides[x & 1].d + Wides[x & 1].e + bits.low + bits.high + loose.m[0][1] * loose.n;
  return sum + 3 * m[x & 1][0] + m._22 + w[0] + d.a * d.b + k.m[0][1];
}

uint flow(uint x) {
  uint sum = 0;
  [unroll] for (uint i = 0; i < 3; i++) sum = sum * 3 + Table[(i + x) % 4];
  for (uint j = 0; j < x; j++) {
    if (j == 1) continue;
    switch (j + x) {
      case 2: case 3: sum += 1;
      case 4: { sum *= 2; break; }
      default: if (sum & 1) break; sum += 5;
      case 11: sum += 7; if (sum & 2) continue; sum ^= 9; break;
      case 12: sum -= 3;
    }
    if (j == 6) break;
    sum += j;
  }
  uint k = 0;
  do { if (++k == 2) continue; sum += k; } while (k < x);
  while (k > 1) { sum ^= k; k /= 2; }
  if (x & 1) sum = sum + 4; else sum = sum * 5;
  sum += x > 2 ? next() : next(1);
  if (x > 1 && next(2) > 8 || next(3) > 6) sum += 1000;
  return sum + search(x) + calls;
}

[numthreads(1, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint x = In[id.x], old;
  uint cells[3];
  counter = x;
  for (uint i = 0; i < 6; i++) { grid[i / 3][i % 3] = i * x; cells[i % 3] = i + In.Load(i % 4); }
  GroupMemoryBarrierWithGroupSync();
  InterlockedAdd(counter, 3u);
  InterlockedMax(counter, 5u, old);
  cells[x % 3] += old;
  total += grid[x & 1][x % 3] + cells[(x + 1) % 3] * cells[x % 3] + counter;
  Raw.Store2(8 * id.x, Raw.Load2(8 * id.x).yx + x);
  Packs[id.x].q = x + Packs[id.x].p;
  total += Packs[id.x].q * Packs[id.x].r;
  uint first = vectors(x);
  Out[id.x] = first + flow(x) * 7 + total;
}
