"""Change how arrays and structs are indexed and declared."""

import math
from collections.abc import Iterator

from shaderblame.hlsl.rewrites.safety import (
    can_name,
    exact_type,
    hoisting_point,
    is_convergent,
    is_path,
    is_private,
    storage_of,
    whole_path,
)
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.storage import own_variables, storage_class
from shaderblame.hlsl.rewrites.text import (
    MOST_COPIED_CHARACTERS,
    at_top,
    chosen_by,
    declared,
    preceded,
    spelled,
)
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import Node, text_after
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Struct

MOST_ELEMENTS = 64


def by_cases(index: Node, statements: list[str]) -> str:
    """Statements that run the one with that index."""
    tests = "".join(f"if ( @_index == {i} ) {statement} else " for i, statement in enumerate(statements[:-1]))
    return f"uint @_index = ( uint ) ( {index.text} ) ; {tests} {statements[-1]}"


def constant_index_edits(
    program: Program, path: Node, index: Node, length: int
) -> tuple[list[Edit], Node] | None:
    """The edits, and the node that they replace."""

    def copies(node: Node) -> list[str]:
        fits = length * (len(node) + len(index)) <= MOST_COPIED_CHARACTERS
        return [text_after(node, [index.becomes(str(i))]) for i in range(length)] if fits else []

    type, effects = program.type_of(path), effects_of(program)
    is_read = path not in effects.places and path.role != "left" and path.parent.role != "function"
    if is_read and type.numeric and (program.short_circuits or is_private(program, path)):
        if not is_convergent(program, path) and (choices := copies(path)):
            return [path.becomes(f"( {chosen_by(f'( uint ) ( {index.text} )', choices)} )")], path
    elif is_read and type.form in ("struct", "array") and can_name(program, type, path):
        statement = hoisting_point(program, path)
        if statement and not is_convergent(program, path) and (choices := copies(path)):
            text = f"{declared(type, '@')} ; {by_cases(index, [f'@ = {choice} ;' for choice in choices])}"
            return [*preceded(statement, text), path.becomes("@")], path
    elif (
        (statement := hoisting_point(program, index))
        and statement.kind == "expression_statement"
        and not is_convergent(program, statement)
        and (choices := copies(statement))
    ):
        return [statement.becomes(f"{{ {by_cases(index, choices)} }}")], statement
    return None


@rewrite("constant-indices", "memory", "replacing a run-time array index with a choice among constant ones")
def run_time_indices(program: Program) -> Iterator[Site]:
    for node in program.root.find("subscript_expression"):
        array, indices = program.type_of(node["argument"]), node["indices"].children
        if not (array.lengths and 0 < array.lengths[0] <= MOST_ELEMENTS and len(indices) == 1):
            continue
        index, path = indices[0], whole_path(node)
        if (
            program.constant(index) is not None
            or not program.type_of(index).integral
            or not is_path(program, path)
        ):
            continue
        if found := constant_index_edits(program, path, index, array.lengths[0]):
            phrase, storage = f"A run-time index into `{spelled(array)}`", storage_of(program, node)
            yield Site(node, "index", phrase, ready(*found[0]), array.innermost, storage, [found[1]])


def subscripts(use: Node, count: int) -> list[Node]:
    """The bracketed indices that follow a name, if there are that many."""
    found: list[Node] = []
    while len(found) < count and use.role == "argument" and use.parent.kind == "subscript_expression":
        found.append((use := use.parent)["indices"])
    return found if len(found) == count else []


@rewrite("flatten-array", "memory", "declaring an array of arrays with one dimension", keywords=("] [", "]["))
def nested_arrays(program: Program) -> Iterator[Site]:
    for variable in own_variables(program):
        type, uses = program.declared_type(variable), program.symbols.uses[variable]
        lengths, declarator = (
            type.lengths,
            variable.declarator.get("declarator") if variable.value else variable.declarator,
        )
        if (
            len(lengths) < 2
            or 0 in lengths
            or not declarator
            or len(declarator.find("array_declarator")) != len(lengths)
        ):
            continue
        indexed = [subscripts(use, len(lengths)) for use in uses]
        if not all(indexed) or (variable.value and variable.value.kind != "initializer_list"):
            continue
        edits = [declarator.becomes(f"{variable.name} [ {math.prod(lengths)} ]")]
        for brackets in indexed:
            for depth, node in enumerate(brackets):
                stride, is_last = math.prod(lengths[depth + 1 :]), depth == len(lengths) - 1
                edits.append(Edit(node.start, node.start + 1, f"{'+' if depth else '['} ( uint ) ("))
                edits.append(Edit(node.end - 1, node.end, ") ]" if is_last else f") * {stride}"))
        touched = [variable.declaration, *(brackets[-1].parent for brackets in indexed)]
        phrase, storage = f"An array `{spelled(type)}`", storage_class(variable)
        yield Site(variable.declaration, "array", phrase, ready(*edits), type.innermost, storage, touched)


@rewrite(
    "split-struct", "memory", "declaring each member of a struct variable as a variable", keywords=("struct",)
)
def struct_variables(program: Program) -> Iterator[Site]:
    """An array of structs becomes an array for each member."""
    for variable in own_variables(program):
        type, uses, declaration = (
            program.declared_type(variable),
            program.symbols.uses[variable],
            variable.declaration,
        )
        if (
            not isinstance(type, Struct)
            or variable.value
            or 0 in type.lengths
            or declaration["type"].get("body")
        ):
            continue
        members = {member.name: member for member in type.members}
        if len(members) < len(type.members) or any(
            m.bits or not can_name(program, m.type, declaration) for m in members.values()
        ):
            continue
        elements = [next(reversed(subscripts(use, len(type.lengths))), use) for use in uses]
        fields = [node.parent if node in uses else node.parent.parent for node in elements]
        if not uses or not all(
            node.kind == "field_expression" and node["field"].text in members for node in fields
        ):
            continue
        prefix, dimensions = (
            " ".join(sorted(storage_class(variable))),
            "".join(f"[ {n} ]" for n in type.lengths),
        )
        text = " ".join(
            f"{prefix} {declared(m.type, f'@_{name} {dimensions}')} ;" for name, m in members.items()
        )
        edits = [declaration.becomes(text)]
        for use, field in zip(uses, fields, strict=True):
            edits += use.becomes(f"@_{field['field'].text}"), Edit(field["argument"].end, field.end)
        phrase = f"A variable of type `{spelled(type)}`"
        yield Site(
            declaration,
            type.form,
            phrase,
            ready(*edits),
            type,
            storage_class(variable),
            [declaration, *fields],
        )


@rewrite("wrap-in-struct", "memory", "making a variable the only member of a struct", removes=False)
def wrap_variables(program: Program) -> Iterator[Site]:
    for variable in own_variables(program):
        type, uses, declaration = (
            program.declared_type(variable),
            program.symbols.uses[variable],
            variable.declaration,
        )
        if uses and "const" not in variable.qualifiers and can_name(program, type, declaration):
            initial = variable.value
            if initial and initial.kind != "initializer_list" and exact_type(program, initial) != type:
                continue  # a list neither splats nor truncates
            value = f"= {{ {initial.text} }}" if initial else ""
            prefix = " ".join(sorted(storage_class(variable)))
            edits = [
                at_top(declaration, f"struct @ {{ {declared(type, 'value')} ; }} ;"),
                declaration.becomes(f"{prefix} @ {variable.name} {value} ;"),
                *(use.becomes(f"{variable.name} . value") for use in uses),
            ]
            phrase, touched = f"A variable of type `{spelled(type)}`", [declaration, *uses]
            yield Site(declaration, "variable", phrase, ready(*edits), type, storage_class(variable), touched)
