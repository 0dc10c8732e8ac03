// Pools each region of an image to a fixed size, from a grid of samples.
#include "regions.hlsli"

INPUT(Image, t1, IN)
OUTPUT(Pooled, u4, OUT)

typedef ACCUM_TYPE Accum;

Accum Pixel(uint2 plane, uint x, uint y) {
#if ADDRESSING_PACKED
    return (Accum)LoadImage(((plane.x * sizes[0].y + plane.y) * imageSize.y + y) * imageSize.x + x);
#else
    return (Accum)LoadImage(dot(uint4(plane, y, x), imageStrides));
#endif
}

Accum Interpolate(uint2 plane, Footprint at) {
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

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]); // region, channel, y, x
    uint2 plane = uint2(BatchIndices[at.x], at.y);
    Grid grid = GridOf(at.x);

    uint count = grid.samples.x * grid.samples.y;
    Accum result = (Accum)0;
    for (uint i = 0; i < count; ++i) {
        uint2 index = at.wz * grid.samples + uint2(i % grid.samples.x, i / grid.samples.x);
        Accum value = Interpolate(plane, FootprintOf(grid, index));
#if REDUCTION_MAX
        result = i == 0 ? value : max(result, value);
#else
        result += value;
#endif
    }
#if REDUCTION_AVERAGE
    result /= (Accum)count;
#endif
#if ADDRESSING_PACKED
    StorePooled(id.x, (OUT_TYPE)result);
#else
    StorePooled(dot(at, pooledStrides), (OUT_TYPE)result);
#endif
}
