// Direct two-dimensional convolution, in groups of channels. Backward, it is the transposed convolution.
// groupChannels is (input, output), and zeroPoints is (input, filter).
#define MORE_CONSTANTS uint4 filterStrides; uint2 groupChannels; int2 zeroPoints
#include "windows.hlsli"

INPUT(Input, t1, IN)
INPUT(Filter, t2, WEIGHT)
INPUT(Bias, t3, OUT)
OUTPUT(Output, u4, OUT)

typedef ACCUM_TYPE Accum;

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]);
    uint firstChannel = at.y / groupChannels.y * groupChannels.x;
    Accum sum = (Accum)0;
#if BIAS
    sum = (Accum)LoadBias(at.y);
#endif
    for (int y = 0; y < window.size.x; ++y) {
        for (int x = 0; x < window.size.y; ++x) {
            uint2 pixel;
            if (!Locate((int2)at.zw, int2(y, x), pixel))
                continue;
            for (uint c = 0; c < groupChannels.x; ++c) {
                Accum value = (Accum)LoadInput(dot(uint4(at.x, firstChannel + c, pixel), inputStrides));
                Accum weight = (Accum)LoadFilter(dot(uint4(at.y, c, y, x), filterStrides));
#if !IN_IS_FLOAT
                value -= zeroPoints.x;
                weight -= zeroPoints.y;
#endif
                sum = mad(value, weight, sum);
            }
        }
    }
    StoreOutput(dot(at, outputStrides), (OUT_TYPE)sum);
}
