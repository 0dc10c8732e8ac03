"""Where the HLSL lives."""

from pathlib import Path

from shaderblame.files import read_text
from shaderblame.suites.includes import inline_includes

PACKAGE = Path(__file__).parent
FAMILIES = PACKAGE / "families"
INCLUDES = PACKAGE / "include"


def read_template(path: Path) -> str:
    return inline_includes(read_text(path), path, [INCLUDES])
