"""Where the HLSL lives."""

from pathlib import Path

from shaderblame.files import read_text
from shaderblame.model import Shader
from shaderblame.suites.includes import File, Finder, has_computed_includes, on_disk, with_includes

PACKAGE = Path(__file__).parent
FAMILIES = PACKAGE / "families"
INCLUDES = PACKAGE / "include"
WITHOUT_DEFINES = Shader("template", "")


def from_template(path: Path, shader: Shader = WITHOUT_DEFINES) -> Shader:
    return with_includes(shader, *search_from(path))


def names_files_by_macros(path: Path) -> bool:
    return has_computed_includes(*search_from(path))


def search_from(path: Path) -> tuple[File, list[Path], Finder]:
    return File(path.resolve(), read_text(path), path.name), [INCLUDES], on_disk(path.parent, INCLUDES)
