import pytest

from shaderblame.model.findings import FindingKind
from shaderblame.triage.titles import title


@pytest.mark.parametrize(
    ("families", "subject"),
    [
        ([["Gemm_half"]], "the `Gemm_half` shader"),
        ([["ScanSum_4", "ScanSquare_4"], ["RoiMax", "RoiMean"]], "`Scan.*` and `Roi.*` shaders"),
        ([["Resample", "Upsample"]], "2 shaders"),
    ],
)
def test_a_title_names_the_families_and_the_count(families, subject):
    text = title(FindingKind.MISCOMPILE, families, ["T::a", "T::b"])
    assert text == f"[HLSL] Miscompilation of {subject} directly causes 2 operator test failures"
