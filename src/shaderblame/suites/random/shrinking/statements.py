"""Cut a program down to the thread and the statements that a failure needs, in few tests."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from shaderblame.hlsl.types import UINT
from shaderblame.search import minimal_set
from shaderblame.suites.random.shrinking.passes import Change
from shaderblame.suites.random.tree.functions import Return
from shaderblame.suites.random.tree.nodes import REMOVED, Node, children, rewritten
from shaderblame.suites.random.tree.program import RandomProgram, Settings
from shaderblame.suites.random.tree.statements import Declare, Output
from shaderblame.suites.random.tree.syntax import Statement
from shaderblame.suites.random.tree.values import Given, ThreadIndex

Attempt = Callable[[RandomProgram, Change], RandomProgram | None]
"""Gives the changed program if it is well defined and still fails."""


def keep_one_thread(program: RandomProgram) -> Iterator[Change]:
    """The program with one thread, which has the inputs and the index of one of those that it had."""

    def keeping(thread: int) -> Change:
        def change(node: Any) -> Any:
            if isinstance(node, Given) and node.varying:
                return Given(node.of, tuple(node.of_thread(thread)))
            if isinstance(node, ThreadIndex):
                return Given(UINT, (thread,))
            return Settings(options=node.options) if isinstance(node, Settings) else None

        return lambda program: rewritten(program, change)

    threads = program.settings.threads
    return map(keeping, range(min(threads, 4) if threads > 1 else 0))


def removable_statements(root: Node) -> Iterator[Statement]:
    """In the order of the text, so that each comes after those that enclose it."""
    for child in children(root):
        is_given = isinstance(child, Declare) and isinstance(child.initial, Given)
        is_end = isinstance(child, Return) and not child.early
        if isinstance(child, Statement) and not (is_given or is_end):
            yield child
        yield from removable_statements(child)


def without(program: RandomProgram, statements: Collection[Node]) -> RandomProgram:
    """A variable that one of the statements declared is given the value that it had."""
    seen, gone = program.run().seen, set(map(id, statements))

    def change(node: Any) -> Any:
        if id(node) not in gone:
            return None
        if variable := getattr(node, "variable", None) or getattr(node, "original", None):
            return Declare(
                variable, Given(variable.type, tuple(seen.get(getattr(node, "initial", node), [1])))
            )
        return REMOVED

    return rewritten(program, change)


def cut_statements(program: RandomProgram, attempt: Attempt) -> RandomProgram:
    def fewest(program: RandomProgram, statements: list[Statement]) -> RandomProgram:
        failing = {frozenset(statements): program}

        def suffices(kept: list[Statement]) -> bool:
            if smaller := attempt(program, lambda _: without(program, set(statements) - set(kept))):
                failing[frozenset(kept)] = smaller
            return bool(smaller)

        return failing[frozenset(minimal_set(statements, suffices))]

    def statements_of(program: RandomProgram) -> list[Statement]:
        return list(dict.fromkeys(removable_statements(program)))

    program = next(filter(None, (attempt(program, change) for change in keep_one_thread(program))), program)
    if unreached := {s for s in statements_of(program) if s not in program.run().reached}:
        program = attempt(program, lambda program: without(program, unreached)) or program
    program = fewest(program, [statement for statement in program.body if isinstance(statement, Output)])
    return fewest(
        program, [statement for statement in statements_of(program) if not isinstance(statement, Output)]
    )
