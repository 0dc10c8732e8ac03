#pragma once
// Each group reduces to one output element. The includer defines PARAMETER, a member of the cbuffer.
#include "tensors.hlsli"

// Dimensions are listed innermost first.
cbuffer Constants : register(b0) {
    uint rank;
    uint reducedAxes; // a bit for each dimension
    uint keptAxes;
    uint reducedCount;
    PARAMETER;
    uint sizes[RANK];
    uint inputStrides[RANK];
    uint outputStrides[RANK];
};

INPUT(Input, t1, IN)
OUTPUT(Output, u2, OUT)

// Spreads an index over some axes. The result is (input offset, output offset).
static uint2 Offsets(uint index, uint axes) {
    uint2 offsets = uint2(0, 0);
    for (uint d = 0; d < rank; ++d) {
        if (((axes >> d) & 1) != 0) {
            offsets += index % sizes[d] * uint2(inputStrides[d], outputStrides[d]);
            index /= sizes[d];
        }
    }
    return offsets;
}
