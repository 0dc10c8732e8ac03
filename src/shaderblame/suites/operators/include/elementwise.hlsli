#pragma once
// Each thread applies a function to WIDTH elements at once. The includer defines Apply, after this file.
#include "tensors.hlsli"
#include "coordinates.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 firstStrides[QUADS];
    uint4 secondStrides[QUADS];
    uint4 outputStrides[QUADS];
    float alpha;
    float beta;
};

INPUT(First, t1, IN)
#if OPERANDS == 2
INPUT(Second, t2, IN)
OUTPUT(Output, u3, OUT)
#else
OUTPUT(Output, u2, OUT)
#endif

#if WIDTH == 1
typedef IN_TYPE Values;
typedef OUT_TYPE Results;
#define LANE(values, i) values
#else
typedef vector<IN_TYPE, WIDTH> Values;
typedef vector<OUT_TYPE, WIDTH> Results;
#define LANE(values, i) values[i]
#endif
#define ALL(number) ((Values)(IN_TYPE)(number))

static Results Apply(Values x, Values y);

// Of the first operand, the second and the output.
static uint3 Offsets(uint index) {
    uint3 offsets = uint3(0, 0, 0);
    [unroll] for (uint q = 0; q < QUADS; ++q) {
        uint4 at = Coordinates(index, sizes[q], pitches[q]);
        offsets += uint3(dot(at, firstStrides[q]), dot(at, secondStrides[q]), dot(at, outputStrides[q]));
    }
    return offsets;
}

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    Values x = ALL(0), y = ALL(0);
    uint targets[WIDTH];
    [unroll] for (uint i = 0; i < WIDTH; ++i) {
        uint3 offsets = Offsets(id.x * WIDTH + i); // past the end, coordinates wrap round
        LANE(x, i) = LoadFirst(offsets.x);
#if OPERANDS == 2
        LANE(y, i) = LoadSecond(offsets.y);
#endif
        targets[i] = offsets.z;
    }
    Results results = Apply(x, y);
    [unroll] for (uint j = 0; j < WIDTH; ++j) {
        if (id.x * WIDTH + j < elementCount)
            StoreOutput(targets[j], LANE(results, j));
    }
}
