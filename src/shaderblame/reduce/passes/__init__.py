"""The moves of the reducer. To add one, write a function of the type `Pass` and list it here."""

from functools import partial

from shaderblame.reduce.draft import Pass
from shaderblame.reduce.passes import data, declarations, expressions, inlining, statements, threads, values
from shaderblame.reduce.passes.values import Observer

__all__ = ["Observer", "all_passes"]


def all_passes(observer: Observer) -> list[Pass]:
    """After any progress the search returns to the top, so what removes most for least comes first.

    Moves that keep the shader's meaning precede those that invent a new one, which could find another bug.
    """
    return [
        statements.drop_dead_code,
        partial(threads.keep_one_thread, observer),
        threads.halve_threads,
        declarations.flatten_namespaces,
        declarations.expand_aliases,
        declarations.split_declarations,
        declarations.instantiate_templates,
        statements.delete_and_unwrap,
        partial(values.replace_with_values, observer),
        partial(values.keep_one_iteration, observer),
        values.store_intermediate_values,
        declarations.drop_parameters,
        inlining.inline_functions,
        inlining.inline_variables,
        inlining.declare_where_assigned,
        inlining.forward_stores,
        declarations.drop_members,
        expressions.hoist_operands,
        partial(values.replace_with_later_values, observer),
        expressions.replace_with_zero_or_one,
        partial(values.replace_with_loads, observer),
        declarations.unwrap_structs,
        declarations.shrink_arrays,
        declarations.drop_decorations,
        data.compact_buffers,
        expressions.narrow_vectors,
        expressions.simplify_types,
        expressions.simplify_literals,
        data.truncate_buffers,
        data.simplify_contents,
    ]
