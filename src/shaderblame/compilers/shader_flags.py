"""Name the shader flag that the DXIL validator complains about, since it gives only two numbers."""

import re

MISMATCH = re.compile(r"Flags must match usage\.\s+note: Flags declared=(\d+), actual=(\d+)")
FLAGS = """
    DisableOptimizations DisableMathRefactoring EnableDoublePrecision ForceEarlyDepthStencil
    EnableRawAndStructuredBuffers LowPrecisionPresent EnableDoubleExtensions EnableMSAD AllResourcesBound
    ViewportAndRTArrayIndex InnerCoverage StencilRef TiledResources UAVLoadAdditionalFormats
    Level9ComparisonFiltering 64UAVs UAVsAtEveryStage CSRawAndStructuredViaShader4X ROVs WaveOps Int64Ops
    ViewID Barycentrics UseNativeLowPrecision ShadingRate RaytracingTier1_1 SamplerFeedback
    AtomicInt64OnTypedResource AtomicInt64OnGroupShared DerivativesInMeshAndAmpShaders
    ResourceDescriptorHeapIndexing SamplerDescriptorHeapIndexing AtomicInt64OnHeapResource ResMayNotAlias
    AdvancedTextureOps WriteableMSAATextures WaveMMA SampleCmpGradientOrBias ExtendedCommandInfo
""".split()  # noqa: SIM905
"""From bit 0 up, as DXC's `ShaderFlags` names them."""


def wrong_flag(messages: str) -> str:
    """Such as "omits the shader flag `WaveOps`". Each flag has its own rule, so only the lowest is named."""
    if not (found := MISMATCH.search(messages)):
        return ""
    declared, needed = int(found[1]), int(found[2])
    lowest = (declared ^ needed) & -(declared ^ needed)
    bit = lowest.bit_length() - 1
    name = f"`{FLAGS[bit]}`" if bit < len(FLAGS) else f"in bit {bit}"
    return f"{'needlessly sets' if declared & lowest else 'omits'} the shader flag {name}"
