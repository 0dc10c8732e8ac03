// The gradient of RoiAlign with respect to the image.
#define MORE_CONSTANTS uint regionCount; uint4 gradientStrides
#include "regions.hlsli"

INPUT(Pooled, t4, IN)

// Each axis's share of one sample that goes to a pixel.
static float2 Shares(Footprint at, uint2 pixel) {
#if SAMPLING_NN
    return (float2)(pixel == at.low);
#else
    return (float2)(pixel == at.low) * (1.0f - at.fraction) + (float2)(pixel == at.high) * at.fraction;
#endif
}

#if METHOD_GATHER
// Each image element visits every sample.
OUTPUT(Gradient, u5, OUT)

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]); // batch, channel, y, x
    float sum = 0.0f;
    for (uint region = 0; region < regionCount; ++region) {
        if (BatchIndices[region] != at.x)
            continue;
        Grid grid = GridOf(region);
        uint2 span = grid.samples * pooledSize;
        for (uint i = 0; i < span.x * span.y; ++i) {
            uint2 index = uint2(i % span.x, i / span.x), pooled = index / grid.samples;
            Footprint footprint = FootprintOf(grid, index);
            float2 shares = Shares(footprint, at.wz);
            float incoming = (float)LoadPooled(dot(uint4(region, at.y, pooled.yx), pooledStrides));
            if (footprint.inside != 0)
                sum += shares.x * shares.y * incoming / (float)(grid.samples.x * grid.samples.y);
        }
    }
    StoreGradient(dot(at, gradientStrides), (OUT_TYPE)sum);
}
#else
// Each pooled element adds to the pixels that it sampled. The gradient starts at zero, and holds floats.
RWStructuredBuffer<uint> Gradient : register(u5);

static void AtomicAdd(uint offset, float amount) {
    uint assumed, found = 0;
    do {
        assumed = found;
        InterlockedCompareExchange(Gradient[offset], assumed, asuint(asfloat(assumed) + amount), found);
    } while (found != assumed);
}

static void Scatter(uint2 plane, Footprint footprint, float amount) {
    if (footprint.inside == 0)
        return;
    for (uint y = footprint.low.y; y <= footprint.high.y; ++y) {
        for (uint x = footprint.low.x; x <= footprint.high.x; ++x) {
            float2 shares = Shares(footprint, uint2(x, y));
            AtomicAdd(dot(uint4(plane, y, x), gradientStrides), shares.x * shares.y * amount);
        }
    }
}

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]); // region, channel, y, x
    uint2 plane = uint2(BatchIndices[at.x], at.y);
    Grid grid = GridOf(at.x);
    float incoming = (float)LoadPooled(dot(at, pooledStrides));

    uint count = grid.samples.x * grid.samples.y;
    uint2 winner = uint2(0, 0);
    float best = 0.0f;
    for (uint i = 0; i < count; ++i) {
        uint2 index = at.wz * grid.samples + uint2(i % grid.samples.x, i / grid.samples.x);
#if REDUCTION_MAX
        float value = Interpolate(plane, FootprintOf(grid, index));
        if (i == 0 || value > best) {
            best = value;
            winner = index;
        }
#else
        Scatter(plane, FootprintOf(grid, index), incoming / (float)count);
#endif
    }
#if REDUCTION_MAX
    Scatter(plane, FootprintOf(grid, winner), incoming);
#endif
}
#endif
