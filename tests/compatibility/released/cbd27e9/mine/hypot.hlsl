#include "tensors.hlsli"
#include "coordinates.hlsli"

cbuffer Constants : register(b0) {
    EACH_ELEMENT;
    uint4 xStrides;
    uint4 yStrides;
    uint4 outputStrides;
};

INPUT(X, t1, IN)
INPUT(Y, t2, IN)
OUTPUT(Output, u3, OUT)

[numthreads(THREADS, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    if (id.x >= elementCount)
        return;
    uint4 at = Coordinates(id.x, sizes[0], pitches[0]);
    IN_TYPE x = LoadX(dot(at, xStrides)), y = LoadY(dot(at, yStrides));
    StoreOutput(dot(at, outputStrides), sqrt(x * x + y * y));
}
