// Fills a tensor with one value, or with an arithmetic sequence in row-major order.
#include "tensors.hlsli"
#include "coordinates.hlsli"
#include "emulated.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 outputStrides[QUADS];
    OUT_TYPE start;
    OUT_TYPE delta;
};

OUTPUT(Output, u1, OUT)

static OUT_TYPE ValueAt(uint index) {
#if PATTERN_CONSTANT
    return start;
#elif OUT_IS_EMULATED
    return Add64(start, Multiply64(uint2(index, 0), delta));
#else
    return start + (OUT_TYPE)index * delta;
#endif
}

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint target = 0;
    for (uint q = 0; q < QUADS; ++q)
        target += dot(Coordinates(id.x, sizes[q], pitches[q]), outputStrides[q]);
    StoreOutput(target, ValueAt(id.x));
}
