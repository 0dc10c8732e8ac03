"""Apply the rewrites of `hlsl.rewrites` to a test's shaders."""

import functools
from contextlib import suppress
from dataclasses import replace

from shaderblame.compilers import Compiler
from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.rewrites import REWRITES, Pattern, Site, apply_all, sites, specificity
from shaderblame.hlsl.source.program import Program
from shaderblame.model import Fault, Shader, Target
from shaderblame.own_bugs import contained


@functools.lru_cache(64)
def preprocessed(shader: Shader, target: Target, compiler: Compiler) -> str:
    return preprocess(shader, target, compiler).source


def program_of(shader: Shader, target: Target, compiler: Compiler) -> Program:
    """The shader as that compiler's preprocessor leaves it. Raises a `Fault`."""
    return Program.of(preprocessed(shader, target, compiler), shader.flags)


def with_source(shader: Shader, source: str) -> Shader:
    """The source is already preprocessed, and its lines are not the author's."""
    return replace(shader, source=source, defines=(), origins=())


@functools.lru_cache(256)
def rewritten(
    shader: Shader, target: Target, compiler: Compiler, pattern: Pattern, exactly: bool = False
) -> Shader:
    """With every site that fits the pattern rewritten. If there is none, the shader itself."""
    if pattern.may_fit(shader.source + repr(shader.defines)):
        with suppress(Fault), contained("a rewrite"):
            if program := apply_all(program_of(shader, target, compiler), pattern, exactly):
                return with_source(shader, program.source)
    return shader


def smallest_sites(shader: Shader, target: Target, compiler: Compiler) -> dict[Pattern, Site]:
    """One for each kind of construct that a rewrite can remove, the most specific kind first."""
    found: dict[Pattern, Site] = {}
    removing = [name for name, rewrite in REWRITES.items() if rewrite.removes]
    with suppress(Fault), contained("a rewrite"):
        for site in sites(program_of(shader, target, compiler), *removing):
            if site.pattern not in found or len(site.node) < len(found[site.pattern].node):
                found[site.pattern] = site
    ranked = sorted(found, key=lambda pattern: (not REWRITES[pattern.rewrite].narrow, specificity(pattern)))
    return {pattern: found[pattern] for pattern in ranked}
