// alpha * A * B + beta * C. Strides transpose the operands.
#include "tensors.hlsli"

cbuffer Constants : register(b0) {
    uint4 extent; // rows, columns, depth, channels
    uint4 aStrides;
    uint4 bStrides;
    uint4 cStrides;
    uint4 outputStrides;
    float alpha;
    float beta;
};

INPUT(A, t1, IN)
INPUT(B, t2, IN)
INPUT(C, t3, IN)
OUTPUT(Output, u4, OUT)

typedef ACCUM_TYPE Accum;

static Accum ElementA(uint2 batch, uint row, uint k) {
    return (Accum)LoadA(dot(uint4(batch, row, k), aStrides));
}

static Accum ElementB(uint2 batch, uint k, uint column) {
    return (Accum)LoadB(dot(uint4(batch, k, column), bStrides));
}

#include "tiles.hlsli"

static void Finish(uint4 at, Accum sum) {
    if (at.z >= extent.x || at.w >= extent.y)
        return;
    Accum result = (Accum)alpha * sum;
#if BIAS
    result += (Accum)beta * (Accum)LoadC(dot(at, cStrides));
#endif
    StoreOutput(dot(at, outputStrides), (OUT_TYPE)result);
}

#if TILES_MATRIX
// Each thread makes a block of ROWS by COLUMNS elements, two steps of the depth at a time.
[numthreads(TILE, TILE, 1)]
void main(uint3 id : SV_DispatchThreadID) {
    uint2 batch = uint2(id.z / extent.w, id.z % extent.w), corner = id.yx * uint2(ROWS, COLUMNS);
    matrix<Accum, ROWS, COLUMNS> block = (matrix<Accum, ROWS, COLUMNS>)0;
    for (uint k = 0; k < extent.z; k += 2) {
        matrix<Accum, ROWS, 2> a;
        [unroll] for (uint r = 0; r < ROWS; ++r)
            a[r] = vector<Accum, 2>(PaddedA(batch, corner.x + r, k), PaddedA(batch, corner.x + r, k + 1));
        vector<Accum, COLUMNS> upper, lower;
        [unroll] for (uint c = 0; c < COLUMNS; ++c) {
            upper[c] = PaddedB(batch, k, corner.y + c);
            lower[c] = PaddedB(batch, k + 1, corner.y + c);
        }
        block += mul(a, matrix<Accum, 2, COLUMNS>(upper, lower));
    }
    for (uint i = 0; i < ROWS * COLUMNS; ++i)
        Finish(uint4(batch, corner + uint2(i / COLUMNS, i % COLUMNS)), block[i / COLUMNS][i % COLUMNS]);
}
#else
[numthreads(TILE, TILE, 1)]
void main(uint3 id : SV_DispatchThreadID, uint3 thread : SV_GroupThreadID) {
    uint4 at = uint4(id.z / extent.w, id.z % extent.w, id.y, id.x);
    Finish(at, RowTimesColumn(at.xy, at.z, at.w, thread.xy));
}
#endif
