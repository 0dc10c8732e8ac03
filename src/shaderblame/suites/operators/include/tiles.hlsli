#pragma once
// A matrix product through groupshared tiles, one thread for each element of the result.
// The includer defines Accum, TILE, `extent` (rows, columns, depth), ElementA and ElementB.

static Accum PaddedA(uint2 batch, uint row, uint k) {
    if (row >= extent.x || k >= extent.z)
        return (Accum)0;
    return ElementA(batch, row, k);
}

static Accum PaddedB(uint2 batch, uint k, uint column) {
    if (column >= extent.y || k >= extent.z)
        return (Accum)0;
    return ElementB(batch, k, column);
}

#if TILES_VECTOR
groupshared vector<Accum, 4> tileA[TILE][TILE / 4];
groupshared vector<Accum, 4> tileB[TILE][TILE / 4]; // transposed
#else
groupshared Accum tileA[TILE][TILE];
groupshared Accum tileB[TILE][TILE];
#endif

// Every thread of the group must call this, even one outside the result.
static Accum RowTimesColumn(uint2 batch, uint row, uint column, uint2 thread) {
    Accum sum = (Accum)0;
    for (uint first = 0; first < extent.z; first += TILE) {
        Accum a = PaddedA(batch, row, first + thread.x), b = PaddedB(batch, first + thread.y, column);
#if TILES_VECTOR
        tileA[thread.y][thread.x / 4][thread.x % 4] = a;
        tileB[thread.x][thread.y / 4][thread.y % 4] = b;
        GroupMemoryBarrierWithGroupSync();
        for (uint k = 0; k < TILE / 4; ++k) {
            vector<Accum, 4> left = tileA[thread.y][k], right = tileB[thread.x][k];
            sum += dot(left, right);
        }
#else
        tileA[thread.y][thread.x] = a;
        tileB[thread.y][thread.x] = b;
        GroupMemoryBarrierWithGroupSync();
        for (uint k = 0; k < TILE; ++k)
            sum += tileA[thread.y][k] * tileB[k][thread.x];
#endif
        GroupMemoryBarrierWithGroupSync();
    }
    return sum;
}
