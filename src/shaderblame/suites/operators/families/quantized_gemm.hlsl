// Multiplies floats by packed weights, which have a scale and a zero point for each block of a column.
#include "tensors.hlsli"

cbuffer Constants : register(b0) {
    uint4 extent; // rows, columns, depth, channels
    uint4 aStrides;
    uint4 weightStrides;
    uint4 scaleStrides;
    uint4 zeroStrides;
    uint4 outputStrides;
    uint blockSize;
};

INPUT(A, t1, IN)
INPUT(Weights, t2, WEIGHT)
INPUT(Scales, t3, IN)
INPUT(Zeros, t4, WEIGHT)
OUTPUT(Output, u5, OUT)

typedef ACCUM_TYPE Accum;

static Accum ElementA(uint2 batch, uint row, uint k) {
    return (Accum)LoadA(dot(uint4(batch, row, k), aStrides));
}

static Accum ElementB(uint2 batch, uint k, uint column) {
    uint4 block = uint4(batch, k / blockSize, column);
    int weight = (int)LoadWeights(dot(uint4(batch, k, column), weightStrides));
#if ZERO_POINTS
    weight -= (int)LoadZeros(dot(block, zeroStrides));
#endif
    return (Accum)weight * (Accum)LoadScales(dot(block, scaleStrides));
}

#include "tiles.hlsli"

[numthreads(TILE, TILE, 1)]
void main(uint3 id : SV_DispatchThreadID, uint3 thread : SV_GroupThreadID) {
    uint4 at = uint4(id.z / extent.w, id.z % extent.w, id.y, id.x);
    Accum sum = RowTimesColumn(at.xy, at.z, at.w, thread.xy);
    if (at.z < extent.x && at.w < extent.y)
        StoreOutput(dot(at, outputStrides), (OUT_TYPE)sum);
}
