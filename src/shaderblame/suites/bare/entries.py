"""From a shader's file to its entry points."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from shaderblame.compilers.preprocessor import COMMENT, preprocess
from shaderblame.model import Fault, Shader, Target, UsageError
from shaderblame.oracle.refusals import first_error
from shaderblame.suites.bare.settings import Defines, Settings, read_settings
from shaderblame.suites.includes import File, Finder, with_includes
from shaderblame.suites.offload.compiling import DEFINE, SWITCH, VALUE, VALUE_COUNTS
from shaderblame.suites.options import SuiteOptions

ATTRIBUTE = r'\[(?:"(?:\\.|[^"\\])*+"|[^\]"])*+\]+'
ENTRY = re.compile(rf"\[\s*(?i:numthreads)\s*\([^\]]*+\](?:\s*{ATTRIBUTE})*+[\w\s]*?\bvoid\s+(\w+)\s*\(")
UNITY_KERNEL = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+kernel[ \t]+(\w+)(.*)")
NARROW_TYPE = re.compile(r"\b(?:float|u?int)16_t")


class Entry(NamedTuple):
    name: str
    shader: Shader
    settings: Settings
    problem: str = ""


class NoEntry(UsageError):
    pass


def parsed_defines(texts: tuple[str, ...] | list[str]) -> Defines:
    found = [DEFINE.fullmatch(text) for text in texts]
    if bad := [text for text, match in zip(texts, found, strict=True) if not match]:
        raise UsageError(f"the define {bad[0]!r} must be NAME or NAME=VALUE")
    return tuple((match[1], "1" if match[2] is None else match[2]) for match in found if match)


def checked_flags(*texts: str) -> list[str]:
    """A settings file comes with the shaders, so it may not make a compiler read, write or load anything."""
    try:
        words = [word for text in texts for word in shlex.split(text)]
    except ValueError as error:
        raise UsageError(f"the compiler's options cannot be read: {error}") from None
    words, values = [re.sub(r"^(?:/|--)", "-", word) for word in words], 0
    for word in words:
        if not (VALUE.fullmatch(word) if values else word in VALUE_COUNTS or SWITCH.fullmatch(word)):
            raise UsageError(f"{word!r} is not among the compiler's options that shaderblame passes on")
        values = values - 1 if values else VALUE_COUNTS.get(word, 0)
    if values:
        raise UsageError(f"the compiler's options {' '.join(words)!r} lack a value")
    return words


def checked_profile(profile: str | None) -> str:
    if profile and not re.fullmatch(r"cs_[456]_\d+", profile):
        raise UsageError(f"the profile {profile!r} is not that of a compute shader, such as cs_6_2")
    return "cs_6_0" if profile and profile < "cs_6" else profile or ""  # as DXC promotes it


def placed_error(shader: Shader, fault: Fault) -> str:
    message, line = first_error(shader, fault.detail)
    return f"{line.file}:{line.line}: {message}" if line else message


def entries_of(file: File, name: str, find: Finder, options: SuiteOptions) -> Iterator[Entry]:
    """Raises a `UsageError` for bad settings, and `NoEntry`."""

    def inlined(shader: Shader) -> Shader:
        return with_includes(shader, file, options.include_folders, find, skip_repeats=True)

    plain = inlined(Shader(name, "", parsed_defines(options.defines)))
    settings = read_settings(file.path.with_name(Path(name).name), plain.source)
    flags = checked_flags(settings.flags, *options.flags)
    flags += [] if any(flag.endswith("-layout") for flag in flags) else ["-fvk-use-dx-layout"]
    profile, wanted = (
        checked_profile(options.profile or settings.profile),
        options.entries or settings.entries,
    )
    kernels = [(found[1], found[2].partition("//")[0].split()) for found in UNITY_KERNEL.finditer(file.text)]
    offered: dict[str, None] = {}
    for permutation, label in settings.permutations():
        for kernel, words in [*dict.fromkeys((k, tuple(w)) for k, w in kernels if w), ("", ())]:
            given = parsed_defines([*(f"{key}={value}" for key, value in permutation), *words])
            shader = replace(plain, defines=tuple(dict((*given, *plain.defines)).items()), flags=tuple(flags))
            shader = inlined(shader) if given else shader
            code, problem = expanded(replace(shader, profile=profile or "cs_6_6"))
            if (
                NARROW_TYPE.search(code)
                and "-enable-16bit-types" not in flags
                and profile not in ("cs_6_0", "cs_6_1")
            ):
                shader = replace(shader, flags=(*flags, "-enable-16bit-types"))
            for entry in dict.fromkeys(ENTRY.findall(code)):
                if entry == kernel if kernel else all(words == [] for k, words in kernels if k == entry):
                    offered[entry] = None
                    if not wanted or entry in wanted:
                        suffix = ",".join(filter(None, (label, *words)))
                        full = f"{name}:{entry}" + f"[{suffix}]" * bool(suffix)
                        yield Entry(full, replace(shader, profile=profile, entry=entry), settings, problem)
    if not offered:
        raise NoEntry(problem or f"{name} has no compute entry point, which is a function with [numthreads]")
    if missing := [entry for entry in wanted if entry not in offered]:
        error = NoEntry if options.entries else UsageError
        raise error(f"{name} has no entry point {missing[0]}. It has {', '.join(offered)}.")


def expanded(shader: Shader) -> tuple[str, str]:
    """The code that DXC sees or, with the reason why it sees none, the source without comments."""
    if "numthreads" not in "".join([shader.source, *(value for _, value in shader.defines)]).lower():
        return "", ""
    try:
        return preprocess(shader, Target.DXIL).source, ""
    except Fault as fault:
        return COMMENT.sub(lambda found: found[1] or " ", shader.source), placed_error(shader, fault)
