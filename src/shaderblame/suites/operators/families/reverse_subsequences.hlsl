// Reverses the start of each line along an axis.
#include "tensors.hlsli"
#include "coordinates.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 inputStrides[QUADS];
    uint4 lengthStrides[QUADS]; // 0 along the axis
    uint4 outputStrides[QUADS];
    uint axis;
};

INPUT(Input, t1, IN)
StructuredBuffer<uint> Lengths : register(t2);
OUTPUT(Output, u3, OUT)

static uint Mirrored(uint position, uint count) {
    uint4 quad = sizes[axis / 4];
    count = min(count, quad[axis % 4]);
    return position < count ? count - 1 - position : position;
}

#if INDEXING_ARRAY
static void Mirror(inout uint at[QUADS][4], uint count) {
    at[axis / 4][axis % 4] = Mirrored(at[axis / 4][axis % 4], count);
}

static uint SourceOffset(uint index, uint count) {
    uint at[QUADS][4];
    [unroll] for (uint q = 0; q < QUADS; ++q) {
        uint4 quad = Coordinates(index, sizes[q], pitches[q]);
        [unroll] for (uint i = 0; i < 4; ++i)
            at[q][i] = quad[i];
    }
    Mirror(at, count);
    uint offset = 0;
    [unroll] for (uint r = 0; r < QUADS; ++r)
        offset += dot(uint4(at[r][0], at[r][1], at[r][2], at[r][3]), inputStrides[r]);
    return offset;
}
#else
static uint SourceOffset(uint index, uint count) {
    uint offset = 0;
    [unroll] for (uint q = 0; q < QUADS; ++q) {
        uint4 at = Coordinates(index, sizes[q], pitches[q]);
        bool4 isAxis = bool4(false, false, false, false);
        isAxis[axis % 4] = axis / 4 == q;
        uint4 mask = (uint4)isAxis;
        offset += dot(at * (1 - mask) + Mirrored(dot(at, mask), count) * mask, inputStrides[q]);
    }
    return offset;
}
#endif

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint lengthOffset = 0, target = 0;
    [unroll] for (uint q = 0; q < QUADS; ++q) {
        uint4 at = Coordinates(id.x, sizes[q], pitches[q]);
        lengthOffset += dot(at, lengthStrides[q]);
        target += dot(at, outputStrides[q]);
    }
    StoreOutput(target, LoadInput(SourceOffset(id.x, Lengths[lengthOffset])));
}
