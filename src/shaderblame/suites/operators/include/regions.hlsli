#pragma once
// Where RoiAlign and its gradient sample an image. Two-component vectors are (x, y).
#include "tensors.hlsli"
#include "coordinates.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 imageStrides;
    uint4 pooledStrides;
    uint2 regionStrides;
    uint2 imageSize;
    uint2 pooledSize;
    float2 spatialScale;
    float inputPixelOffset;
    float outputPixelOffset;
    uint2 sampleLimits;
    float outsideValue;
#ifdef MORE_CONSTANTS
    MORE_CONSTANTS;
#endif
};

INPUT(Image, t1, IN)
INPUT(Regions, t2, IN)
StructuredBuffer<uint> BatchIndices : register(t3);

struct Grid {
    float2 start;
    float2 spacing;
    uint2 samples; // for each pooled element
};

static Grid GridOf(uint region) {
    float4 corners;
    [unroll] for (uint i = 0; i < 4; ++i)
        corners[i] = (float)LoadRegions(dot(uint2(region, i), regionStrides));
    Grid grid;
    grid.start = corners.xy * spatialScale;
    float2 extent = corners.zw * spatialScale - grid.start;
    uint2 fewest = sampleLimits.xx, most = sampleLimits.yy;
    grid.samples = clamp((uint2)ceil(abs(extent) / (float2)pooledSize), fewest, most);
    grid.spacing = extent / (float2)(pooledSize * grid.samples);
    return grid;
}

// The four elements around one sample, and how far it lies from the lower ones.
struct Footprint {
    uint2 low;
    uint2 high;
    float2 fraction;
    uint inside;
};

static Footprint FootprintOf(Grid grid, uint2 index) {
    float2 position = ((float2)index - outputPixelOffset) * grid.spacing + grid.start - inputPixelOffset;
    Footprint footprint;
    footprint.inside = all(position >= -1.0f) && all(position <= (float2)imageSize) ? 1u : 0u;
#if SAMPLING_NN
    position += 0.5f;
#endif
    position = max(position, float2(0, 0));
    uint2 low = (uint2)position, last = imageSize - 1;
    footprint.low = select(low < last, low, last);
    footprint.high = select(low < last, low + 1, last);
    footprint.fraction = frac(position);
    return footprint;
}

typedef ACCUM_TYPE Accum;

static Accum Pixel(uint2 plane, uint x, uint y) {
#if ADDRESSING_PACKED
    return (Accum)LoadImage(((plane.x * sizes[0].y + plane.y) * imageSize.y + y) * imageSize.x + x);
#else
    return (Accum)LoadImage(dot(uint4(plane, y, x), imageStrides));
#endif
}

static Accum Interpolate(uint2 plane, Footprint at) {
    if (at.inside == 0)
        return (Accum)outsideValue;
#if SAMPLING_NN
    return Pixel(plane, at.low.x, at.low.y);
#else
    Accum top = lerp(Pixel(plane, at.low.x, at.low.y), Pixel(plane, at.high.x, at.low.y), (Accum)at.fraction.x);
    Accum bottom = lerp(Pixel(plane, at.low.x, at.high.y), Pixel(plane, at.high.x, at.high.y), (Accum)at.fraction.x);
    return lerp(top, bottom, (Accum)at.fraction.y);
#endif
}
