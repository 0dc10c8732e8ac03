"""Operator suites. A family is one `.hlsl` template and one `.py` that permutes it and knows the answers."""

from collections.abc import Sequence
from pathlib import Path

from shaderblame.model import Case, UsageError
from shaderblame.suites.operators.cases import cases_of
from shaderblame.suites.operators.family import is_family, load_family
from shaderblame.suites.operators.templates import FAMILIES


def built_in(name: str, seed: int) -> Sequence[Case]:
    """`core`, or `operators`, which contains it."""
    origins = sorted(template.stem for template in FAMILIES.glob("*.hlsl"))
    return [case for origin in origins for case in cases_of(load_family(origin), seed, name == "core")]


def own(path: Path, seed: int) -> Sequence[Case]:
    """The families in a folder, or the one that a file belongs to. There may be none."""
    if path.is_dir():
        scripts = sorted(path.glob("*.py"))
    else:
        scripts = [path.with_suffix(".py")] if path.suffix in (".py", ".hlsl") else []
    families = [load_family(script.absolute()) for script in scripts if is_family(script)]
    owners: dict[str, Path] = {}
    for family in families:
        for name in (family.name, *(variant.name for variant in family.variants)):
            if (owner := owners.setdefault(name, family.script)) != family.script:
                raise UsageError(f"{family.script} and {owner} both use the name {name}")
    return [case for family in families for case in cases_of(family, seed)]
