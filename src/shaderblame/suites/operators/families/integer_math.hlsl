// Element-wise functions of integers.
#include "elementwise.hlsli"

static Results Apply(Values x, Values y) {
#if FUNCTION_ADD
    return x + y;
#elif FUNCTION_SUBTRACT
    return x - y;
#elif FUNCTION_MULTIPLY
    return x * y;
#elif FUNCTION_DIVIDE
    return x / y;
#elif FUNCTION_MODULUS
    return x % y;
#elif FUNCTION_MIN
    return min(x, y);
#elif FUNCTION_MAX
    return max(x, y);
#elif FUNCTION_ABS
    return abs(x);
#elif FUNCTION_SIGN
    return (Results)sign(x);
#elif FUNCTION_BITAND
    return x & y;
#elif FUNCTION_BITOR
    return x | y;
#elif FUNCTION_BITXOR
    return x ^ y;
#elif FUNCTION_BITNOT
    return ~x;
#elif FUNCTION_SHIFTLEFT
    return x << y;
#elif FUNCTION_SHIFTRIGHT
    return x >> y;
#elif FUNCTION_BITCOUNT
    return countbits(x);
#elif FUNCTION_BITREVERSE
    return reversebits(x);
#elif FUNCTION_HIGHESTBIT
    return firstbithigh(x);
#elif FUNCTION_LOWESTBIT
    return firstbitlow(x);
#elif FUNCTION_LESS
    return (Results)(x < y);
#elif FUNCTION_EQUAL
    return (Results)(x == y);
#endif
}
