// The gradient of resizing. Each input element gathers from the output elements that it helped to make.
#include "resampling.hlsli"

static float Share(uint element, uint coordinate, uint axis) {
    Taps taps = TapsOf(coordinate, axis);
#if SAMPLING_NEAREST
    return element == taps.low ? 1.0f : 0.0f;
#else
    return (element == taps.low ? 1.0f - taps.fraction : 0.0f) + (element == taps.high ? taps.fraction : 0.0f);
#endif
}

#define LONGEST_ROW 12

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]);
    Accum across[LONGEST_ROW];
    for (uint i = 0; i < outputSize.y; ++i)
        across[i] = (Accum)Share(at.w, i, 1);

    Accum sum = (Accum)0;
    for (uint y = 0; y < outputSize.x; ++y) {
        Accum down = (Accum)Share(at.z, y, 0);
        if (down == (Accum)0)
            continue;
        for (uint x = 0; x < outputSize.y; ++x)
            sum += down * across[x] * (Accum)LoadSource(dot(uint4(at.xy, y, x), sourceStrides));
    }
    StoreTarget(dot(at, targetStrides), (OUT_TYPE)sum);
}
