// Finds where the least or greatest element lies, as a row-major index over the reduced axes.
#include "accumulator.hlsli"
#define PARAMETER uint preferLast
#include "reduction.hlsli"

struct Candidate {
    IN_TYPE value;
    uint index;
};

#if SHARING_STRUCTS
groupshared Candidate candidates[THREADS];

static void Share(uint slot, Candidate candidate) { candidates[slot] = candidate; }
static Candidate Shared(uint slot) { return candidates[slot]; }
#else
groupshared IN_TYPE sharedValues[THREADS];
groupshared uint sharedIndices[THREADS];

static void Share(uint slot, Candidate candidate) {
    sharedValues[slot] = candidate.value;
    sharedIndices[slot] = candidate.index;
}

static Candidate Shared(uint slot) {
    Candidate candidate;
    candidate.value = sharedValues[slot];
    candidate.index = sharedIndices[slot];
    return candidate;
}
#endif

static Candidate CandidateAt(uint start, uint index) {
    Candidate candidate;
    candidate.value = LoadInput(start + Offsets(index, reducedAxes).x);
    candidate.index = index;
    return candidate;
}

static void Challenge(inout Candidate best, Candidate other) {
#if FUNCTION_MIN
    bool better = Less(other.value, best.value), worse = Less(best.value, other.value);
#else
    bool better = Less(best.value, other.value), worse = Less(other.value, best.value);
#endif
    if (better || (!worse && (other.index > best.index) == (preferLast != 0)))
        best = other;
}

[numthreads(THREADS, 1, 1)]
void main(uint3 group : SV_GroupID, uint thread : SV_GroupIndex) {
    uint2 offsets = Offsets(group.x, keptAxes);
    Candidate best = CandidateAt(offsets.x, min(thread, reducedCount - 1));
    for (uint i = thread + THREADS; i < reducedCount; i += THREADS)
        Challenge(best, CandidateAt(offsets.x, i));

    for (uint reach = THREADS / 2; reach > 0; reach /= 2) {
        if (thread >= reach && thread < 2 * reach)
            Share(thread, best);
        GroupMemoryBarrierWithGroupSync();
        if (thread < reach)
            Challenge(best, Shared(thread + reach));
    }
    if (thread == 0) {
#if OUT_IS_EMULATED
        StoreOutput(offsets.y, uint2(best.index, 0));
#else
        StoreOutput(offsets.y, (OUT_TYPE)best.index);
#endif
    }
}
