// Activation functions.
#include "elementwise.hlsli"

static Values Sigmoid(Values x) {
    return ALL(1) / (ALL(1) + exp(-x));
}

static Results Apply(Values x, Values y) {
    Values a = ALL(alpha), b = ALL(beta), zero = ALL(0), one = ALL(1);
#if FUNCTION_LINEAR
    return mad(a, x, b);
#elif FUNCTION_RELU
    return max(x, zero);
#elif FUNCTION_LEAKYRELU
    return max(x, zero) + a * min(x, zero);
#elif FUNCTION_PARAMETERIZEDRELU
    return select(x < zero, x * y, x);
#elif FUNCTION_THRESHOLDEDRELU
    return select(x > a, x, zero);
#elif FUNCTION_ELU
    return max(x, zero) + a * (exp(min(x, zero)) - one);
#elif FUNCTION_SCALEDELU
    return b * select(x > zero, x, a * (exp(x) - one));
#elif FUNCTION_CELU
    return max(x, zero) + min(a * (exp(x / a) - one), zero);
#elif FUNCTION_SIGMOID
    return Sigmoid(x);
#elif FUNCTION_HARDSIGMOID
    return saturate(a * x + b);
#elif FUNCTION_SWISH
    return x * Sigmoid(a * x);
#elif FUNCTION_SOFTPLUS
    return log(one + exp(x));
#elif FUNCTION_SOFTSIGN
    return x / (one + abs(x));
#elif FUNCTION_TANH
    return tanh(x);
#elif FUNCTION_GELU
    return ALL(0.5f) * x * (one + tanh(ALL(0.7978845608f) * (x + ALL(0.044715f) * x * x * x)));
#elif FUNCTION_SHRINK
    return (Values)(abs(x) > a) * (x - (Values)sign(x) * b);
#endif
}
