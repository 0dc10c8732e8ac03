// Resizes images.
#include "resampling.hlsli"

static Accum Row(uint2 plane, uint y, Taps x) {
    Accum low = (Accum)LoadSource(dot(uint4(plane, y, x.low), sourceStrides));
#if SAMPLING_NEAREST
    return low;
#else
    return lerp(low, (Accum)LoadSource(dot(uint4(plane, y, x.high), sourceStrides)), (Accum)x.fraction);
#endif
}

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]);
    Taps y = TapsOf(at.z, 0), x = TapsOf(at.w, 1);
    Accum result = Row(at.xy, y.low, x);
#if SAMPLING_LINEAR
    result = lerp(result, Row(at.xy, y.high, x), (Accum)y.fraction);
#endif
    StoreTarget(dot(at, targetStrides), (OUT_TYPE)result);
}
