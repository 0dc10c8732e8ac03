// Reduces any set of axes.
#include "accumulator.hlsli"
#define PARAMETER Accum neutral
#include "reduction.hlsli"

static Accum Term(IN_TYPE x) {
    Accum value = (Accum)x;
#if FUNCTION_L1
    IN_TYPE zero = (IN_TYPE)0;
    return Less(x, zero) ? Negate(value) : value;
#elif FUNCTION_SUMSQUARE || FUNCTION_L2
    return Multiply(value, value);
#elif FUNCTION_LOGSUMEXP
    return exp(value);
#else
    return value;
#endif
}

#if FUNCTION_MULTIPLY
#define Combine Multiply
#define WaveCombine WaveActiveProduct
#elif FUNCTION_MIN
static Accum Combine(Accum a, Accum b) { return Less(b, a) ? b : a; }
#define WaveCombine WaveActiveMin
#define InterlockedCombine InterlockedMin
#elif FUNCTION_MAX
static Accum Combine(Accum a, Accum b) { return Less(a, b) ? b : a; }
#define WaveCombine WaveActiveMax
#define InterlockedCombine InterlockedMax
#else
#define Combine Add
#define WaveCombine WaveActiveSum
#define InterlockedCombine InterlockedAdd
#endif

static Accum Finish(Accum total) {
#if FUNCTION_AVERAGE
    return total / (Accum)reducedCount;
#elif FUNCTION_L2
    return sqrt(total);
#elif FUNCTION_LOGSUM || FUNCTION_LOGSUMEXP
    return log(total);
#else
    return total;
#endif
}

static Accum Gather(uint start, uint first, uint workers) {
    Accum total = neutral;
    for (uint i = first; i < reducedCount; i += workers)
        total = Combine(total, Term(LoadInput(start + Offsets(i, reducedAxes).x)));
    return total;
}

#if METHOD_WAVE
// The wave that holds thread 0 does the work, whatever its size and its other threads.
static Accum Total(uint start, uint thread) {
    if (!WaveActiveAnyTrue(thread == 0))
        return neutral;
    return WaveCombine(Gather(start, WavePrefixCountBits(true), WaveActiveCountBits(true)));
}
#elif METHOD_ATOMIC
groupshared Accum combined;

static Accum Total(uint start, uint thread) {
    if (thread == 0)
        combined = neutral;
    GroupMemoryBarrierWithGroupSync();
    InterlockedCombine(combined, Gather(start, thread, THREADS));
    GroupMemoryBarrierWithGroupSync();
    return combined;
}
#else
groupshared Accum partial[THREADS];

static Accum Total(uint start, uint thread) {
    Accum total = Gather(start, thread, THREADS);
#if METHOD_SHORTTREE
    uint busy = min(reducedCount, (uint)THREADS);
    uint reach = (1u << firstbithigh(2 * busy - 1)) / 2;
#else
    uint reach = THREADS / 2;
#endif
    for (; reach > 0; reach /= 2) {
        if (thread >= reach && thread < 2 * reach)
            partial[thread] = total;
        GroupMemoryBarrierWithGroupSync();
        if (thread < reach)
            total = Combine(total, partial[thread + reach]);
    }
    return total;
}
#endif

[numthreads(THREADS, 1, 1)]
void main(uint3 group : SV_GroupID, uint thread : SV_GroupIndex) {
    uint2 offsets = Offsets(group.x, keptAxes);
    Accum total = Total(offsets.x, thread);
    if (thread == 0)
        StoreOutput(offsets.y, (OUT_TYPE)Finish(total));
}
