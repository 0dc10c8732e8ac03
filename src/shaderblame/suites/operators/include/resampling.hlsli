#pragma once
// Which input elements make an output element of a resized image. Axis 0 is y, and axis 1 is x.
#include "tensors.hlsli"
#include "coordinates.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 sourceStrides;
    uint4 targetStrides;
    uint2 inputSize;
    uint2 outputSize;
    float2 scale;
    float2 inputPixelOffset;
    float2 outputPixelOffset;
};

INPUT(Source, t1, IN)
OUTPUT(Target, u2, OUT)

typedef ACCUM_TYPE Accum;

struct Taps {
    uint low;
    uint high;
    float fraction;
};

static Taps TapsOf(uint coordinate, uint axis) {
    Taps taps;
#if OPERATOR_UPSAMPLE
    // With a whole factor, a position is an exact number of half output elements.
    uint factor = outputSize[axis] / inputSize[axis], halves = 2 * coordinate + 1;
#if SAMPLING_LINEAR
    halves = max(halves, factor) - factor;
#endif
    uint whole = halves / (2 * factor);
    taps.fraction = (float)(halves % (2 * factor)) / (float)(2 * factor);
#else
    float position = ((float)coordinate - outputPixelOffset[axis]) / scale[axis] - inputPixelOffset[axis];
#if SAMPLING_NEAREST
    position += 0.5f;
#endif
    position = max(position, 0.0f);
    uint whole = (uint)position;
    taps.fraction = position - floor(position);
#endif
    taps.low = min(whole, inputSize[axis] - 1);
    taps.high = min(whole + 1, inputSize[axis] - 1);
    return taps;
}
