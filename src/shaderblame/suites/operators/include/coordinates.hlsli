#pragma once
// Dimensions go four to a vector, outermost first. A tensor of lower rank has leading sizes of 1.

#define QUADS (RANK / 4)

// The first members of the cbuffer of an operator with one thread for each element.
#define EACH_ELEMENT \
    uint elementCount; \
    uint4 sizes[QUADS]; \
    uint4 pitches[QUADS]

// A dimension's pitch is its stride in a packed tensor.
static uint4 Coordinates(uint index, uint4 quadSizes, uint4 quadPitches) {
    return index / quadPitches % quadSizes;
}
