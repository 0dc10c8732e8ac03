// Converts between element types. Integers wrap, and floats truncate towards zero.
#include "tensors.hlsli"
#include "coordinates.hlsli"
#include "emulated.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 inputStrides;
    uint4 outputStrides;
};

INPUT(Input, t1, IN)
OUTPUT(Output, u2, OUT)

#if (IN_IS_FLOAT && IN_BITS == 64) || (OUT_IS_FLOAT && OUT_BITS == 64)
typedef double Real;
#else
typedef float Real;
#endif
#define HIGH_WORD ((Real)4294967296.0f)
#define PER_HIGH_WORD ((Real)(1.0f / 4294967296.0f))

static OUT_TYPE Convert(IN_TYPE x) {
#if IN_IS_EMULATED && OUT_IS_EMULATED
    return x;
#elif IN_IS_EMULATED && OUT_IS_FLOAT
    bool negative = false;
#if IN_IS_SIGNED
    negative = (int)x.y < 0;
#endif
    if (negative)
        x = Negate64(x);
    Real magnitude = (Real)x.y * HIGH_WORD + (Real)x.x;
    return (OUT_TYPE)(negative ? -magnitude : magnitude);
#elif IN_IS_EMULATED && OUT_BITS == 64
    return (OUT_TYPE)((uint64_t)x.y << 32 | (uint64_t)x.x);
#elif IN_IS_EMULATED
    return (OUT_TYPE)x.x;
#elif OUT_IS_EMULATED && IN_IS_FLOAT
    Real magnitude = abs((Real)x);
    uint high = (uint)(magnitude * PER_HIGH_WORD);
    uint2 words = uint2((uint)(magnitude - (Real)high * HIGH_WORD), high);
    if (x < (IN_TYPE)0)
        words = Negate64(words);
    return words;
#elif OUT_IS_EMULATED && IN_BITS == 64
    return uint2((uint)x, (uint)(x >> 32));
#elif OUT_IS_EMULATED && IN_IS_SIGNED
    return (uint2)int2((int)x, (int)x >> 31);
#elif OUT_IS_EMULATED
    return uint2((uint)x, 0);
#else
    return (OUT_TYPE)x;
#endif
}

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]);
    StoreOutput(dot(at, outputStrides), Convert(LoadInput(dot(at, inputStrides))));
}
