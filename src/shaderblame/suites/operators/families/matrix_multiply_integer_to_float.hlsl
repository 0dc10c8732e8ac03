// Multiplies two quantised matrices in integers, then scales the product to floats.
#include "tensors.hlsli"

// A scale or zero point is one value (stride 0), or one for each row of A or column of B.
struct Operand {
    uint4 strides;
    uint scaleStride;
    uint zeroStride;
    uint hasZero;
};

cbuffer Constants : register(b0) {
    uint hasBias;
    uint4 extent; // rows, columns, depth, channels
    Operand left;
    uint4 biasStrides;
    Operand right;
    uint4 outputStrides;
};

INPUT(A, t1, IN)
INPUT(AScale, t2, OUT)
INPUT(AZero, t3, IN)
INPUT(B, t4, WEIGHT)
INPUT(BScale, t5, OUT)
INPUT(BZero, t6, WEIGHT)
INPUT(Bias, t7, OUT)
OUTPUT(Output, u8, OUT)

typedef int Accum;

static int ElementA(uint2 batch, uint row, uint k) {
    int zero = left.hasZero != 0 ? (int)LoadAZero(row * left.zeroStride) : 0;
    return (int)LoadA(dot(uint4(batch, row, k), left.strides)) - zero;
}

static int ElementB(uint2 batch, uint k, uint column) {
    int zero = right.hasZero != 0 ? (int)LoadBZero(column * right.zeroStride) : 0;
    return (int)LoadB(dot(uint4(batch, k, column), right.strides)) - zero;
}

#include "tiles.hlsli"

[numthreads(TILE, TILE, 1)]
void main(uint3 id : SV_DispatchThreadID, uint3 thread : SV_GroupThreadID) {
    uint4 at = uint4(id.z / extent.w, id.z % extent.w, id.y, id.x);
    int sum = RowTimesColumn(at.xy, at.z, at.w, thread.xy);
    if (at.z >= extent.x || at.w >= extent.y)
        return;
    float result = (float)sum * (float)LoadAScale(at.z * left.scaleStride) * (float)LoadBScale(at.w * right.scaleStride);
    if (hasBias != 0)
        result += (float)LoadBias(dot(at, biasStrides));
    StoreOutput(dot(at, outputStrides), (OUT_TYPE)result);
}
