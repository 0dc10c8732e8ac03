"""The names of DXIL's operations that the device runs, as in docs/DXIL.rst of DirectXShaderCompiler."""

RUNS = {
    4: "LoadInput StoreOutput",
    6: "FAbs Saturate IsNaN IsInf IsFinite IsNormal Cos Sin Tan Acos Asin Atan Hcos Hsin Htan",
    21: "Exp Frc Log Sqrt Rsqrt Round_ne Round_ni Round_pi Round_z",
    30: "Bfrev Countbits FirstbitLo FirstbitHi FirstbitSHi FMax FMin IMax IMin UMax UMin",
    41: "IMul UMul UDiv UAddc USubb FMad Fma IMad UMad Msad Ibfe Ubfe Bfi Dot2 Dot3 Dot4",
    57: "CreateHandle CBufferLoad CBufferLoadLegacy",
    60: "Sample SampleBias SampleLevel SampleGrad SampleCmp SampleCmpLevelZero TextureLoad TextureStore",
    68: "BufferLoad BufferStore BufferUpdateCounter CheckAccessFullyMapped GetDimensions",
    73: "TextureGather TextureGatherCmp",
    78: "AtomicBinOp AtomicCompareExchange Barrier CalculateLOD",
    82: "Discard DerivCoarseX DerivCoarseY DerivFineX DerivFineY",
    90: "SampleIndex Coverage InnerCoverage",
    93: "ThreadId GroupId ThreadIdInGroup FlattenedThreadIdInGroup",
    101: "MakeDouble SplitDouble",
    110: "WaveIsFirstLane WaveGetLaneIndex WaveGetLaneCount WaveAnyTrue WaveAllTrue WaveActiveAllEqual",
    116: "WaveActiveBallot WaveReadLaneAt WaveReadLaneFirst WaveActiveOp WaveActiveBit WavePrefixOp",
    122: "QuadReadLaneAt QuadOp",
    124: "BitcastI16toF16 BitcastF16toI16 BitcastI32toF32 BitcastF32toI32 BitcastI64toF64 BitcastF64toI64",
    130: "LegacyF32ToF16 LegacyF16ToF32 LegacyDoubleToFloat LegacyDoubleToSInt32 LegacyDoubleToUInt32",
    135: "WaveAllBitCount WavePrefixBitCount",
    138: "ViewID RawBufferLoad RawBufferStore",
    162: "Dot2AddHalf Dot4AddI8Packed Dot4AddU8Packed WaveMatch WaveMultiPrefixOp WaveMultiPrefixBitCount",
    216: "AnnotateHandle CreateHandleFromBinding CreateHandleFromHeap Unpack4x8 Pack4x8 IsHelperLane",
    222: "QuadVote TextureGatherRaw SampleCmpLevel",
    244: "BarrierByMemoryType BarrierByMemoryHandle",
    254: "SampleCmpGrad SampleCmpBias StartVertexLocation StartInstanceLocation",
}
"""Consecutive operations, by the opcode of the first."""
NAMES = {opcode: name for first, names in RUNS.items() for opcode, name in enumerate(names.split(), first)}
