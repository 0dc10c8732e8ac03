#pragma once
// A window that slides over an image. Two-component vectors are (y, x).
// The includer defines MORE_CONSTANTS, the last members of the cbuffer.
#include "tensors.hlsli"
#include "coordinates.hlsli"

struct Window {
    int2 imageSize;
    int2 size;
    int2 stride;
    int2 dilation;
    int2 padding; // before the first element
};

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 inputStrides;
    Window window;
    uint4 outputStrides;
    MORE_CONSTANTS;
};

// Finds the image element under one tap of one output element's window. False where that is padding.
static bool Locate(int2 place, int2 tap, out uint2 pixel) {
#if DIRECTION_BACKWARD
    int2 spread = place + window.padding - tap * window.dilation;
    pixel = (uint2)spread / (uint2)window.stride;
    return all(spread >= 0) && all(pixel * (uint2)window.stride == (uint2)spread) && all(pixel < (uint2)window.imageSize);
#else
    int2 position = place * window.stride + tap * window.dilation - window.padding;
    pixel = (uint2)position;
    return all(position >= 0) && all(position < window.imageSize);
#endif
}
