"""Load a family: a built-in one by its module's name, or a user's by its path."""

import hashlib
import importlib
import re
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from types import ModuleType

from shaderblame.files import read_text
from shaderblame.model import Fault, Shader, UsageError
from shaderblame.suites.operators.copies import identity_template
from shaderblame.suites.operators.draft import Draft
from shaderblame.suites.operators.templates import FAMILIES, PACKAGE, from_template, names_files_by_macros
from shaderblame.suites.operators.variant import Variant, check_name

Origin = str | Path
MOST_VARIANTS = 10_000
IMPORTS_KIT = re.compile(r"(?m)^[ \t]*(?:from|import)\s+shaderblame\.suites(?:\.|\s+import\s+)operators\b")
DEFINES_FAMILY = re.compile(r"(?m)^(?:def\s+(?:variants|build)\s*\(|(?:NAME|variants|build)\s*[:=])")


@dataclass(frozen=True, slots=True)
class Family:
    origin: Origin
    script: Path
    name: str
    digest: str
    variants: tuple[Variant, ...]
    """Those of `core` come first, so that a test has one number in both suites."""
    shaders: tuple[Shader, ...]
    build: Callable[[Draft], None]


LOADED: dict[tuple[Origin, str], Family] = {}


def is_family(script: Path) -> bool:
    """Whether a script imports the kit for families, and defines something that a family must.

    Only the text is read, since a user's other scripts must never run.
    """
    try:
        text = read_text(script) if script.is_file() else ""
    except OSError:
        return False
    return bool(IMPORTS_KIT.search(text) and DEFINES_FAMILY.search(text))


def load_family(origin: Origin, digest: str = "") -> Family:
    """With the digest of an earlier load, the files are read at most once in each process."""
    if (origin, digest) in LOADED:
        return LOADED[origin, digest]
    script = FAMILIES / f"{origin}.py" if isinstance(origin, str) else origin
    with blaming(script):
        path = script.with_suffix(".hlsl")
        if not path.is_file():
            raise ValueError(f"its template, {path.name}, is missing")
        text, template = read_text(script), from_template(path)
        if isinstance(origin, str):
            module = importlib.import_module(f"{__package__}.families.{origin}")
        else:
            module = run(script, text)
        variants = checked_variants(module)
        shaders = tuple(variant.shader(template) for variant in variants)
        if names_files_by_macros(path):  # a variant's defines may then choose the file
            shaders = tuple(from_template(path, shader) for shader in shaders)
        found = digest_of(package_digest(), text, *dict.fromkeys(shader.source for shader in shaders))
        if digest and digest != found:
            raise ValueError("the family changed while its tests were running")
    family = Family(origin, script, module.NAME, found, variants, shaders, module.build)
    return LOADED.setdefault((origin, found), family)


def digest_of(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()


@cache
def run(script: Path, text: str) -> ModuleType:
    """Not an import: that would leave bytecode in the user's folder, and could serve it stale."""
    module = ModuleType(f"shaderblame_family_{digest_of(str(script), text)[:16]}")
    module.__file__ = str(script)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    exec(compile(text, script, "exec"), module.__dict__)
    return module


def checked_variants(module: ModuleType) -> tuple[Variant, ...]:
    for required in ("NAME", "variants", "build"):
        if not hasattr(module, required):
            raise ValueError(f"it does not define {required}")
    check_name(module.NAME)
    variants = list(islice(module.variants() or (), MOST_VARIANTS + 1))
    if not 1 <= len(variants) <= MOST_VARIANTS or not all(isinstance(v, Variant) for v in variants):
        raise ValueError(f"variants() must yield 1 to {MOST_VARIANTS} Variants, and nothing else")
    for name, count in Counter(variant.name for variant in variants).items():
        if count > 1:
            raise ValueError(f"{count} variants are named {name}")
    return tuple(sorted(variants, key=lambda variant: not variant.core))


@cache
def package_digest() -> str:
    """Any of this code may shape a test's data, and any test may dispatch Identity."""
    texts = [read_text(path) for path in sorted(PACKAGE.rglob("*.py"), key=lambda path: path.parts)]
    return digest_of(*texts, identity_template().source)


@contextmanager
def blaming(script: Path) -> Iterator[None]:
    """A broken family is the user's to mend, and says nothing of a compiler."""
    try:
        yield
    except (Fault, UsageError):
        raise
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno
            for frame in traceback.extract_tb(error.__traceback__)
            if frame.filename == str(script)
        ]
        place = f"{script}:{lines[-1]}" if lines else script
        cause = error if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise UsageError(f"{place}: {cause}") from error
