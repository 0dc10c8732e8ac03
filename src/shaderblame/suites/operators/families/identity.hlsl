// Copies a tensor from one layout to another. Many tests of other operators dispatch it too.
#include "tensors.hlsli"
#include "coordinates.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 inputStrides[QUADS];
    uint4 outputStrides[QUADS];
    float scale;
    float bias;
};

INPUT(Input, t1, IN)
OUTPUT(Output, u2, OUT)

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
#if ADDRESSING_PACKED
    uint source = id.x, target = id.x;
#else
    uint source = 0, target = 0;
    [unroll] for (uint q = 0; q < QUADS; ++q) {
        uint4 at = Coordinates(id.x, sizes[q], pitches[q]);
        source += dot(at, inputStrides[q]);
        target += dot(at, outputStrides[q]);
    }
#endif
#if SCALE_BIAS
    StoreOutput(target, (OUT_TYPE)((float)LoadInput(source) * scale + bias));
#else
    StoreOutput(target, (OUT_TYPE)LoadInput(source));
#endif
}
