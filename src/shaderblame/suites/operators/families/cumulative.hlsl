// Running sums or products along one axis. Each group scans one line, a chunk at a time.
#include "tensors.hlsli"
#include "coordinates.hlsli"
#include "accumulator.hlsli"

cbuffer Constants : register(b0) {
    uint4 lineSizes[QUADS]; // 1 along the axis
    uint4 linePitches[QUADS];
    uint4 inputStrides[QUADS];
    uint4 outputStrides[QUADS];
    uint axis;
    uint lineLength;
    uint outputStep;
    uint decreasing;
    uint exclusive;
};

INPUT(Input, t1, IN)
OUTPUT(Output, u2, OUT)

#if OPERATION_SUMMATION
#define NEUTRAL ZERO
#define Combine Add
#define WavePrefix WavePrefixSum
#define WaveTotal WaveActiveSum
#else
#define NEUTRAL ONE
#define Combine Multiply
#define WavePrefix WavePrefixProduct
#define WaveTotal WaveActiveProduct
#endif

static uint Position(uint visit) {
    return decreasing != 0 ? lineLength - 1 - visit : visit;
}

// An exclusive scan is an inclusive one that reads a step behind.
static Accum Read(uint lineIndex, uint visit) {
    if (visit < exclusive || visit >= lineLength)
        return NEUTRAL;
    uint4 position = Position(visit - exclusive);
    uint offset = 0;
    [unroll] for (uint q = 0; q < QUADS; ++q) {
        uint4 start = Coordinates(lineIndex, lineSizes[q], linePitches[q]);
        offset += dot(select(uint4(0, 1, 2, 3) + 4 * q == axis, position, start), inputStrides[q]);
    }
    return (Accum)LoadInput(offset);
}

static void Write(uint lineIndex, uint visit, Accum value) {
    uint offset = Position(visit) * outputStep;
    [unroll] for (uint q = 0; q < QUADS; ++q)
        offset += dot(Coordinates(lineIndex, lineSizes[q], linePitches[q]), outputStrides[q]);
    if (visit < lineLength)
        StoreOutput(offset, (OUT_TYPE)value);
}

#if WAVE
// The wave that holds thread 0 does the work, whatever its size and its other threads.
[numthreads(THREADS, 1, 1)]
void main(uint3 group : SV_GroupID, uint thread : SV_GroupIndex) {
    if (!WaveActiveAnyTrue(thread == 0))
        return;
    uint lane = WavePrefixCountBits(true), lanes = WaveActiveCountBits(true);
    Accum carry = NEUTRAL;
    for (uint first = 0; first < lineLength; first += lanes) {
        Accum value = Read(group.x, first + lane);
        Accum running = Combine(carry, Combine(WavePrefix(value), value));
        carry = Combine(carry, WaveTotal(value));
        Write(group.x, first + lane, running);
    }
}
#else
groupshared Accum partial[THREADS];

[numthreads(THREADS, 1, 1)]
void main(uint3 group : SV_GroupID, uint thread : SV_GroupIndex) {
    Accum carry = NEUTRAL;
    for (uint first = 0; first < lineLength; first += THREADS) {
        Accum value = Read(group.x, first + thread);
        partial[thread] = value;
        GroupMemoryBarrierWithGroupSync();
        for (uint reach = 1; reach < min(lineLength - first, (uint)THREADS); reach *= 2) {
            if (thread >= reach)
                value = Combine(partial[thread - reach], value);
            GroupMemoryBarrierWithGroupSync();
            partial[thread] = value;
            GroupMemoryBarrierWithGroupSync();
        }
        Write(group.x, first + thread, Combine(carry, value));
        carry = Combine(carry, partial[THREADS - 1]);
        GroupMemoryBarrierWithGroupSync();
    }
}
#endif
