// Element-wise functions of floats.
#include "elementwise.hlsli"

static Results Apply(Values x, Values y) {
#if FUNCTION_ABS
    return abs(x);
#elif FUNCTION_NEGATE
    return -x;
#elif FUNCTION_SIGN
    return (Results)sign(x);
#elif FUNCTION_CEIL
    return ceil(x);
#elif FUNCTION_FLOOR
    return floor(x);
#elif FUNCTION_TRUNCATE
    return trunc(x);
#elif FUNCTION_ROUND
    return round(x);
#elif FUNCTION_FRACTION
    return frac(x);
#elif FUNCTION_CLIP
    return clamp(x, ALL(alpha), ALL(beta));
#elif FUNCTION_RECIPROCAL
    return rcp(x);
#elif FUNCTION_SQRT
    return sqrt(x);
#elif FUNCTION_RSQRT
    return rsqrt(x);
#elif FUNCTION_EXP
    return exp(x);
#elif FUNCTION_LOG
    return log(x);
#elif FUNCTION_SIN
    return sin(x);
#elif FUNCTION_COS
    return cos(x);
#elif FUNCTION_TAN
    return tan(x);
#elif FUNCTION_ASIN
    return asin(x);
#elif FUNCTION_ACOS
    return acos(x);
#elif FUNCTION_ATAN
    return atan(x);
#elif FUNCTION_SINH
    return sinh(x);
#elif FUNCTION_COSH
    return cosh(x);
#elif FUNCTION_ADD
    return x + y;
#elif FUNCTION_SUBTRACT
    return x - y;
#elif FUNCTION_MULTIPLY
    return x * y;
#elif FUNCTION_DIVIDE
    return x / y;
#elif FUNCTION_POW
    return pow(x, y);
#elif FUNCTION_MIN
    return min(x, y);
#elif FUNCTION_MAX
    return max(x, y);
#elif FUNCTION_MEAN
    return lerp(x, y, ALL(0.5f));
#elif FUNCTION_DIFFERENCESQUARE
    return (x - y) * (x - y);
#elif FUNCTION_LESS
    return (Results)(x < y);
#elif FUNCTION_GREATEROREQUAL
    return (Results)(x >= y);
#elif FUNCTION_EQUAL
    return (Results)(x == y);
#endif
}
