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


def holds_families(path: Path) -> bool:
    return path.is_dir() and any(map(is_family, path.glob("*.py")))


def from_folder(path: Path, seed: int) -> Sequence[Case]:
    families = [load_family(script.resolve()) for script in sorted(path.glob("*.py")) if is_family(script)]
    owners: dict[str, Path] = {}
    for family in families:
        for name in (
            family.name,
            *(variant.name for variant in family.variants if variant.name != family.name),
        ):
            if (owner := owners.setdefault(name, family.script)) != family.script:
                raise UsageError(f"{family.script} and {owner} both use the name {name}")
    return [case for family in families for case in cases_of(family, seed)]
