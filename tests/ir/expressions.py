"""HLSL expressions over the scalars a, b, c, the 3-vectors u, v, w and the matrix m, by type.

An entry that starts with `dxc:` uses something that Clang does not have yet.
"""

ANY = """
a + b; a - b; a * b; a < b; a <= b; a == b; a != b; a > b ? b : c; a && b; !a || c
min(a, b); max(a, b); clamp(a, min(b, c), max(b, c)); mad(a, b, c)
any(u); all(u > v); select(u < v, v, w).y; and(u > v, u > w).z; or(u > v, u > w).x
(u * v + w).zyx[i % 3]; m[i % 2][i % 3]; transpose(m)[i % 3].y; mul(m, v).y; mul(m, transpose(m))._m01
(bool)a; (half)(a > b ? 3 : c > a)
"""
FLOAT = """
-a; abs(a); a / b; saturate(a); rcp(a); sign(a); (int)(a * 9); (uint)abs(a * 9)
(int64_t)(a * 9); (int16_t)(a * 9)
(float)a; (double)a; (int)i - 7; (uint64_t)i * 77
"""
SINGLE_OR_HALF = """
sin(a); cos(a); tan(a / 4); asin(a / 4); acos(a / 4); atan(a); atan2(a, b); sinh(a); cosh(a); tanh(a)
exp(a); exp2(a); log(abs(a)); log2(abs(a)); log10(abs(a)); pow(abs(a), b / 2); sqrt(abs(a)); rsqrt(abs(a))
floor(a); ceil(a); trunc(a); round(a); frac(a); fmod(a, b); ldexp(a, floor(b)); step(a, b); lerp(a, b, c)
smoothstep((T)-2, (T)3, a); degrees(a); radians(a); isinf(a); isnan(a); dxc: isfinite(a)
dot(u, v); dot(u.xy, v.yz); dot(u.xyzx, v.zzyx); cross(u, v).y; length(u); length(a); distance(u, v)
normalize(u).z; reflect(u, v).x; refract(normalize(u), normalize(v), (T)0.75).y; faceforward(u, v, w).z
dxc: modf(a, spare) + spare; dxc: determinant((matrix<T, 2, 2>)m)
"""
FLOAT32 = """
asuint(a) >> 16; asfloat(asint(a) ^ 1 << 31); dst(u.xyzx, v.xyzx).y; f16tof32(f32tof16(floor(a * 8) / 8))
D3DCOLORtoUBYTE4(abs(u.xyzx) / 4).z
dot2add((half2)floor(u.xy), (half2)floor(v.xy), c); dxc: frexp(abs(a), spare) + spare
"""
FLOAT16 = "asuint16(a) >> 5; asint16(a) >> 5; dxc: asfloat16(uint16_t(asuint16(a) ^ 1))"
FLOAT64 = "fma(a, b, c); asdouble(i, 0x40000000 + i); halves(a).x >> 8; halves(a).y"
INTEGER = """
a / (b | 1); a % (b | 1) * (a > 0 && b > 0); a & b; a | b; a ^ b; ~a; a << (b & 15); a >> (b & 15)
dot(u, v); (int16_t)a; (uint16_t)a; (int)a; (uint)a; (int64_t)a; a << 3 | a >> (sizeof(T) * 8 - 3)
a > b ? a - b : 0; int(a > b) - int(a < b); a / 7; a / 8; (float)(a >> (sizeof(T) * 8 - 12)) * 2.5f
"""
INTEGER32 = """
a << b; a >> b; countbits(a); firstbitlow(a); firstbithigh(a); reversebits((uint)a)
dot4add_i8packed(a, b, c); dot4add_u8packed(a, b, c)
dxc: pack_u8(u.xyzx); dxc: pack_s8(v.zyxx)
dxc: pack_clamp_u8(int4(u.xyzx) >> 22); dxc: pack_clamp_s8(int4(u.xyzx) >> 23)
dxc: unpack_s8s32((int8_t4_packed)a).z; dxc: unpack_u8u32((uint8_t4_packed)a).w
dxc: unpack_s8s16((int8_t4_packed)a).y
"""
WAVE = """
WaveGetLaneCount(); WaveGetLaneIndex(); WaveIsFirstLane(); WaveActiveAnyTrue(a > b); WaveActiveAllTrue(a > b)
WaveActiveAllEqual(a); WaveActiveAllEqual(vector<T, 2>(a, i / 8)).y; WaveActiveBallot(a > b).x
WaveActiveCountBits(a > b); WavePrefixCountBits(a > b); WaveActiveSum(u).y; WaveActiveMin(a); WaveActiveMax(a)
WaveActiveProduct(a > b ? (T)2 : (T)1); WavePrefixSum(a); WavePrefixProduct(a > b ? (T)2 : (T)1)
WaveReadLaneAt(a, 3); WaveReadLaneAt(u, i * 3 % 4).y; dxc: WaveReadLaneFirst(a)
QuadReadAcrossX(a); QuadReadAcrossY(a); QuadReadAcrossDiagonal(u).z; dxc: QuadReadLaneAt(a, 2)
"""
UNSIGNED_WAVE = "WaveActiveBitAnd(a | b); WaveActiveBitOr(a & b); WaveActiveBitXor(u).y"

BY_TYPE = {
    "half": (ANY, FLOAT, SINGLE_OR_HALF, FLOAT16, WAVE),
    "float": (ANY, FLOAT, SINGLE_OR_HALF, FLOAT32, WAVE),
    "double": (ANY, FLOAT, FLOAT64, WAVE),
    "int16_t": (ANY, INTEGER, "abs(a)", WAVE),
    "uint16_t": (ANY, INTEGER, WAVE),
    "int": (ANY, INTEGER, "abs(a); sign(a)", INTEGER32, WAVE),
    "uint": (ANY, INTEGER, INTEGER32, WAVE, UNSIGNED_WAVE),
    "int64_t": (ANY, INTEGER, "abs(a)", WAVE),
    "uint64_t": (ANY, INTEGER, WAVE, UNSIGNED_WAVE),
}


def expressions(type_):
    lines = "\n".join(BY_TYPE[type_]).replace(";", "\n").splitlines()
    return [line.strip() for line in lines if line.strip()]
