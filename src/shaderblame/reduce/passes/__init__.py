"""The passes of the reducer. To add one, write a function of the type `Pass` and list it here."""

from collections.abc import Iterator
from functools import partial

from shaderblame.hlsl.source.tokens import Edit, applicable
from shaderblame.reduce.candidate import Candidate, Change, Deferred, Pass
from shaderblame.reduce.passes import (
    data,
    declarations,
    expressions,
    formulas,
    inlining,
    results,
    statements,
    threads,
    values,
)
from shaderblame.reduce.passes.values import Observer

__all__ = ["Observer", "all_passes", "opening"]

PLAIN_DECLARATIONS = (
    declarations.flatten_namespaces,
    declarations.expand_aliases,
    declarations.expand_enumerations,
    declarations.split_declarations,
)
INLINING = (declarations.drop_parameters, inlining.inline_functions, inlining.inline_variables)


def together(propose: Pass) -> Pass:
    """A pass whose one change makes all the given pass's changes that do not overlap."""

    def combined(current: Candidate) -> Iterator[Change]:
        edits: list[Edit] = []
        for change in propose(current):
            if isinstance(change, Change) and len(applicable([*edits, *change.edits])) == len(edits) + len(
                change.edits
            ):
                edits += change.edits
        yield Change(edits)

    return combined


def all_at_once(*passes: Pass) -> Pass:
    """A pass with one candidate, which repeats the given passes to the end without asking a compiler.

    It suits moves that keep the shader's meaning, and so nearly always work.
    """

    def step(current: Candidate) -> Candidate | None:
        changes = (change for propose in passes for change in propose(current) if isinstance(change, Change))
        candidates = (current.changed(change, tidy=True) for change in changes if change.edits)
        return next((candidate for candidate in candidates if candidate.size < current.size), None)

    def final(current: Candidate) -> Change:
        last = current
        while following := step(last):
            last = following
        whole = Edit(0, len(current.program.source), last.source)
        return Change([whole], last.buffers, last.dispatch.bindings)

    return lambda current: [Deferred(passes, partial(final, current))]


def opening(observer: Observer) -> list[Pass]:
    return [
        statements.drop_dead_code,
        all_at_once(*map(together, PLAIN_DECLARATIONS), expressions.fold_literals),
        declarations.instantiate_templates,
        partial(formulas.isolate_formulas, observer),
    ]


def all_passes(observer: Observer) -> list[Pass]:
    """The search starts again from the top after any progress, so the cheapest large cuts come first.

    Passes that keep the shader's meaning come before those that change it, which could slip to another bug.
    """
    return [
        statements.drop_dead_code,
        partial(threads.keep_one_thread, observer),
        threads.halve_threads,
        *PLAIN_DECLARATIONS,
        declarations.instantiate_templates,
        statements.delete_and_unwrap,
        partial(values.replace_last_reads, observer),
        partial(values.keep_one_iteration, observer),
        partial(results.store_intermediate_values, observer),
        all_at_once(*INLINING),
        *INLINING,
        declarations.drop_outputs,
        inlining.declare_where_assigned,
        inlining.forward_stores,
        declarations.drop_members,
        partial(values.replace_with_values, observer),
        expressions.hoist_operands,
        partial(values.replace_with_later_values, observer),
        expressions.replace_with_zero_or_one,
        partial(values.replace_with_loads, observer),
        declarations.unwrap_structs,
        statements.delete_unparsed,
        declarations.shrink_arrays,
        declarations.drop_decorations,
        data.drop_bindings,
        data.compact_buffers,
        expressions.narrow_vectors,
        expressions.simplify_types,
        expressions.simplify_literals,
        data.truncate_buffers,
        data.shrink_textures,
        data.simplify_contents,
    ]
