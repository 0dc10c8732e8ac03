// Pools each region of an image to a fixed size, from a grid of samples.
#include "regions.hlsli"

OUTPUT(Pooled, u4, OUT)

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
