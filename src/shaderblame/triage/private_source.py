"""Decide whether a shader may be published, and take out of one what its author may not want to show."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import COMMENT, TOKEN, WORD, TokenLines, spaced
from shaderblame.model import Fault, Shader
from shaderblame.model.details import Reproducer
from shaderblame.model.tests import Generated
from shaderblame.own_bugs import contained
from shaderblame.reduce.naming import is_renamed
from shaderblame.triage.failures import Failure, Setup

MOST_LINES_UNFINISHED = 30
"""A reduction that ran out of time and left more than this may still show how the shader works."""
ENTRY_POINT = re.compile(r"(?i)\bexport\b|\[ (?:shader|numthreads) \(")


def declared_names(source: str) -> frozenset[str]:
    program = Program(spaced(source))
    blocks = re.findall(r"\b(?:cbuffer|namespace) (\w+)", program.source)
    return frozenset(blocks).union(name for each in program.symbols.all if WORD.fullmatch(name := each.name))


def is_generated(failure: Failure) -> bool:
    """Whether it is that of a random program, or comes from one by shrinking or rewriting."""
    return isinstance(failure.case.case, Generated) or bool(failure.origin and is_generated(failure.origin))


def may_be_published(original: Failure, reproducer: Reproducer | None) -> bool:
    """A user's shader must have been reduced and renamed. A generated one belongs to nobody."""
    if is_generated(original):
        return True
    if not reproducer or re.search(COMMENT, reproducer.source):
        return False
    shader = reproducer.test.dispatches[0].shader
    is_small = reproducer.finished or (
        shader.source.count("\n") <= MOST_LINES_UNFINISHED
        and not unreachable(Program(spaced(shader.source)), shader.entry)
    )
    return is_small and is_renamed(shader.source)


def items(scope: Node) -> Iterator[Node]:
    """The declarations of a file, among them those of its namespaces."""
    for child in scope.children:
        yield from items(child["body"]) if child.kind == "namespace_definition" else [child]


def unreachable(program: Program, entry: str) -> list[Node]:
    """The declarations that no entry point names, directly or through others. Names alone decide."""
    names = {
        item: {each.name for each in program.symbols.all if each.identifier in item and not each.function}
        | {each.name for each in program.functions() if each.item is item}
        for item in items(program.root)
    }
    reached = [
        item for item in names if entry in names[item] or not names[item] or ENTRY_POINT.search(item.text)
    ]
    for item in reached:
        words = set(WORD.findall(item.text))
        reached += [other for other in names if other not in reached and names[other] & words]
    return [item for item in names if item not in reached]


def without_nodes(source: str, nodes: list[Node]) -> str:
    """The nodes are those of the `spaced` source. The rest keeps its layout."""
    numbers, tokens = TokenLines(source), [found for found in TOKEN.finditer(source) if found[1]]
    for node in sorted(nodes, key=lambda node: -node.start):
        span = numbers.lines_between(*node.removed()[:2])
        source = source[: tokens[span[0] - 1].start()] + source[tokens[span[-1] - 1].end() :]
    return re.sub(r"\n\s*\n", "\n\n", source).strip() + "\n"


def stripped(setup: Setup, failure: Failure) -> Shader:
    """The shader without comments, macros, and any unreachable code that the failure does not need."""
    shader = failure.shaders[0]
    with suppress(Fault), contained("the removal of unreachable code"):
        shader = preprocess(shader, failure.target, setup.suspect)
        unused = unreachable(Program(spaced(shader.source)), shader.entry)
        # Removing a resource can move the others to other registers.
        for nodes in (unused, [node for node in unused if node.find("function_definition")]):
            smaller = replace(shader, source=without_nodes(shader.source, nodes))
            if not nodes or not setup.suspect.from_source:
                return smaller
            result = setup.retry(failure.with_test(failure.test.with_shaders([smaller])), setup.suspect)
            if result.verdict is failure.result.verdict:
                return smaller
    return replace(shader, source=re.sub(rf'("(?:\\.|[^"\\\n])*")|{COMMENT}', r"\1", shader.source))
