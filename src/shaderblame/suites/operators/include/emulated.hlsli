#pragma once
// 64-bit integers as (low, high).

static uint2 Add64(uint2 a, uint2 b) {
    uint2 sum = a + b;
    sum.y += sum.x < a.x ? 1u : 0u;
    return sum;
}

static uint2 Negate64(uint2 a) {
    return Add64(~a, uint2(1, 0));
}

static uint2 Multiply64(uint2 a, uint2 b) {
    uint2 x = uint2(a.x & 0xFFFF, a.x >> 16), y = uint2(b.x & 0xFFFF, b.x >> 16);
    uint4 parts = x.xxyy * y.xyxy;
    uint middle = (parts.x >> 16) + (parts.y & 0xFFFF) + parts.z;
    uint carry = parts.w + (parts.y >> 16) + (middle >> 16);
    return uint2(a.x * b.x, carry + a.x * b.y + a.y * b.x);
}

static bool Less64(uint2 a, uint2 b, bool isSigned) {
    if (a.y == b.y)
        return a.x < b.x;
    return isSigned ? (int)a.y < (int)b.y : a.y < b.y;
}
