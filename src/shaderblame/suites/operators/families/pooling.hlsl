// The maximum, the average or a norm of each window of an image.
#define MORE_CONSTANTS uint4 indexStrides; uint countPadding
#include "windows.hlsli"

INPUT(Input, t1, IN)
OUTPUT(Output, u2, OUT)
#if FUNCTION_MAXINDICES
RWStructuredBuffer<uint> Indices : register(u3);

void StoreIndex(uint offset, uint index) {
    Indices[offset] = index;
}
#endif

typedef ACCUM_TYPE Accum;

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]);
    uint2 size = (uint2)window.size, winner = uint2(0, 0);
    uint count = 0;
    Accum result = (Accum)0;
    for (uint tap = 0; tap < size.x * size.y; ++tap) {
        uint2 pixel;
        if (!Locate((int2)at.zw, int2(tap / size.y, tap % size.y), pixel))
            continue;
        Accum value = (Accum)LoadInput(dot(uint4(at.xy, pixel), inputStrides));
#if FUNCTION_AVERAGE
        result += value;
#elif FUNCTION_L1
        result += abs(value);
#elif FUNCTION_L2
        result += value * value;
#else
        if (count == 0 || value > result) {
            result = value;
            winner = pixel;
        }
#endif
        ++count;
    }
#if FUNCTION_AVERAGE
    result /= (Accum)(countPadding != 0 ? size.x * size.y : count);
#elif FUNCTION_L2
    result = sqrt(result);
#elif FUNCTION_MAXINDICES
    uint2 image = (uint2)window.imageSize;
    StoreIndex(dot(at, indexStrides), ((at.x * sizes[0].y + at.y) * image.x + winner.x) * image.y + winner.y);
#endif
    StoreOutput(dot(at, outputStrides), (OUT_TYPE)result);
}
