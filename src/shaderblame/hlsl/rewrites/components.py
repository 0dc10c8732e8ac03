"""Do with scalars what the source does with vectors and matrices."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.rewrites.sites import (
    INT,
    OPERATOR_CLASSES,
    PRODUCT,
    Site,
    built,
    call_of_helper,
    intrinsic_class,
    is_path,
    is_pure,
    is_statement,
    leaves,
    ready,
    storage_of,
)
from shaderblame.hlsl.source.effects import Effects
from shaderblame.hlsl.source.program import COMPARISONS, Program
from shaderblame.hlsl.source.syntax import Node, arguments, bare, callee, operands, receiver
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type, common_type

JOINED_BY = {"all": " && ", "any": " || "}


def plain(type: Type) -> Type:
    return Type(type.name, type.shape)


def parts_for(program: Program, target: Type, source: Type, name: str) -> list[str]:
    """What each component of the target is made from, by a splat, a truncation or in order."""
    own = [name + path for path, _ in leaves(program, source)]
    if len(own) == 1:
        return own * target.components
    if len(source.shape) == len(target.shape) == 2:
        return [name + path for path, _ in leaves(program, target)]
    return own[: target.components]


def converted_type(program: Program, node: Node) -> Type:
    """What the place of an expression makes of it. Arithmetic on truth values is left to `operations`."""
    parent = node.parent
    if parent.kind == "binary_expression" and parent.operator not in ("<<", ">>"):
        common = common_type([program.type_of(operand) for operand in operands(parent)])
        return common if program.type_of(node).shape else Type("")
    if parent.kind == "argument_list" and not program.callees(call := parent.parent):
        constructed = program.named_type(call["function"])
        return constructed if not arguments(call)[1:] else program.type_of(node).of(constructed.name)
    if parent.kind == "assignment_expression" and parent.operator != "=":
        # Only the result takes the scalar type of the left side.
        left, own = program.type_of(parent), program.type_of(node)
        return left.of(common_type([left, own]).name) if own.shape else Type("")
    return program.wanted_type(node)


def conversions(program: Program) -> Iterator[Site]:
    places = Effects(program).places
    for node in program.expressions:
        source, target = plain(program.type_of(node)), plain(converted_type(program, node))
        if node in places or not (source.numeric and target.numeric and program.type_of(node).numeric):
            continue
        if (
            source == target
            or not (source.shape or target.shape)
            or 1 < source.components < target.components
        ):
            continue
        operation, verb, type = "conversion", "Converting", source
        if source.shape != target.shape:
            is_splat = source.components == 1
            operation = (
                "splat"
                if is_splat
                else "truncation"
                if len(target.shape) in (0, len(source.shape))
                else "reshape"
            )
            verb, type = (
                ("Splatting", target)
                if is_splat
                else ("Truncating" if operation == "truncation" else verb, source)
            )
            if is_splat and source.name != target.name:  # a bug in it has two scalar types
                operation, type = "converting splat", target.of("int")
        inner = bare(node)
        is_comparison = inner.kind == "binary_expression" and inner.operator in COMPARISONS and source.shape
        what = (
            f"a {('vector', 'matrix')[len(source.shape) - 1]} comparison" if is_comparison else f"`{source}`"
        )
        body = f"return {built(target, parts_for(program, target, source, 'p0'))} ;"
        edits: Callable[[], Sequence[Edit]] = partial(
            call_of_helper, node, target, [(source, node.text)], body
        )
        if not source.shape and program.is_constant(node):  # a call would also cure a bug in constants
            edits = ready(node.becomes(built(target, [node.text] * target.components)))
        yield Site(node, operation, type, f"{verb} {what} to `{target}`", edits)


def by_component(program: Program, node: Node, result: Type, given: list[Node], form: str) -> list[Edit]:
    """The form has a `{}` for each operand."""
    common = common_type([program.type_of(operand) for operand in given[form.startswith("select") :]])
    types = [Type(common.name) if (type := program.type_of(x)).literal else plain(type) for x in given]
    columns = [parts_for(program, result, type, f"p{i}") for i, type in enumerate(types)]
    body = f"return {built(result, [form.format(*row) for row in zip(*columns, strict=False)])} ;"
    helper, call = call_of_helper(
        node, result, [(type, x.text) for type, x in zip(types, given, strict=True)], body
    )
    is_compound = node.kind == "assignment_expression"
    return [helper, call._replace(text=f"{given[0].text} = {call.text}") if is_compound else call]


def operations(program: Program) -> Iterator[Site]:
    for node in program.expressions:
        given, result = operands(node), plain(program.type_of(node))
        if node.kind == "call_expression" and program.is_intrinsic(node) and not receiver(node):
            given, name = arguments(node), callee(node).text
            operation, form = intrinsic_class(name), f"{name} ( {' , '.join('{}' for _ in given)} )"
            if name in JOINED_BY and (whole := plain(program.type_of(given[0]))).shape:
                parts = (f"( bool ) p0{path}" for path, _ in leaves(program, whole))
                body = f"return {JOINED_BY[name].join(parts)} ;"
                edits = partial(call_of_helper, node, result, [(whole, given[0].text)], body)
                yield Site(node, name, whole, f"`{name}` on `{whole}`", edits)
            if intrinsics.written_arguments(name, len(given), False) or name in intrinsics.OF_WHOLE_VECTORS:
                continue
        elif node.kind == "unary_expression":
            name = node.operator
            operation, form = f"unary {name}", f"{name} {{}}"
        elif node.kind in ("binary_expression", "assignment_expression"):
            name = node.operator if node.kind == "binary_expression" else node.operator[:-1]
            operation, form = OPERATOR_CLASSES.get(name, ""), f"{{}} {name} {{}}"
            if node.kind == "assignment_expression" and not (
                is_statement(node) and is_pure(program, given[0])
            ):
                continue
        else:
            continue
        types = [program.type_of(operand) for operand in given]
        if name == "*" and all(len(type.shape) == 2 for type in types):
            operation = PRODUCT
        if operation and result.shape and result.numeric and types and all(type.numeric for type in types):
            type = Type(common_type(types[name == "select" :]).name, result.shape)
            edits = partial(by_component, program, node, result, given, form)
            yield Site(node, operation, type, f"`{name}` on `{type}`", edits)


def constructors(program: Program) -> Iterator[Site]:
    def by_element(node: Node, type: Type, types: list[Type]) -> list[Edit]:
        parts = (f"p{i}{path}" for i, own in enumerate(types) for path, _ in leaves(program, own))
        stores = (
            f"r{path} = ( {type.name} ) {part} ;"
            for (path, _), part in zip(leaves(program, type), parts, strict=False)
        )
        parameters = [(own, argument.text) for own, argument in zip(types, arguments(node), strict=True)]
        return call_of_helper(node, type, parameters, f"{type} r ; {' '.join(stores)} return r ;")

    for node in program.root.find("call_expression"):
        type, types = program.named_type(node["function"]), [program.type_of(x) for x in arguments(node)]
        is_plain = len(type.shape) == 1 and not any(own.shape for own in types)
        if type.numeric and types[1:] and all(own.numeric for own in types) and not is_plain:
            types = [type.scalar if own.literal else plain(own) for own in types]
            yield Site(
                node, "constructor", type, f"Constructing `{type}`", partial(by_element, node, type, types)
            )


def selection(program: Program, node: Node) -> tuple[Node, str, list[int | str]] | None:
    """For a part of a vector or matrix: the whole, the kind of access, and the place of each component."""
    if node.kind not in ("subscript_expression", "field_expression"):
        return None
    owner = bare(node["argument"])
    type = program.type_of(owner)
    if not (type.numeric and type.shape):
        return None
    outer = selection(program, owner)
    whole, way, places = outer or (owner, "element", list(range(type.components)))
    if node.kind == "field_expression":
        name = node["field"].text
        if len(type.shape) == 2:
            cells = re.findall(r"_(m?)(\d)(\d)", name)
            chosen = [
                (int(row) - (not m)) * type.shape[1] + int(column) - (not m) for m, row, column in cells
            ]
        else:
            chosen = ["xyzwrgba".find(letter) % 4 for letter in name]
        return (
            (whole, "swizzle", [places[i] for i in chosen]) if chosen and max(chosen) < len(places) else None
        )
    (index, *_), width = node["indices"].children or [node], type.components // type.shape[0]
    if (number := program.constant(index)) is not None and 0 <= number < type.shape[0]:
        return whole, way, places[number * width : (number + 1) * width]
    if way == "swizzle" or not is_pure(program, index):
        return None
    return (
        whole,
        "run-time index",
        [f"( {places[0]} + {width} * ( uint ) ( {index.text} ) + {i} )" for i in range(width)],
    )


def selections(program: Program) -> Iterator[tuple[Node, Node, str, list[int | str]]]:
    """The outermost ones."""
    for node in program.expressions:
        continues = node.role == "argument" and selection(program, node.parent)
        if not continues and (found := selection(program, node)) and is_path(program, found[0]):
            whole, way, places = found
            yield node, whole, "row" if way == "element" and places[1:] else way, places


def elements(program: Program, whole: Node) -> list[str]:
    return [whole.text + path for path, _ in leaves(program, plain(program.type_of(whole)))]


def part_reads(program: Program) -> Iterator[Site]:
    written = Effects(program).places
    for node, whole, way, places in selections(program):
        if node not in written and way != "element":
            own = elements(program, whole)
            picks = [
                own[at]
                if isinstance(at, int)
                else "".join(f"{at} == {i} ? {x} : " for i, x in enumerate(own[:-1])) + own[-1]
                for at in places
            ]
            type, text = plain(program.type_of(whole)), built(plain(program.type_of(node)), picks)
            edits = ready(node.becomes(f"( {text} )"))
            yield Site(node, way, type, f"Reading `{type}` by {way}", edits, storage_of(program, whole))


def part_writes(program: Program) -> Iterator[Site]:
    for node, whole, way, places in selections(program):
        store = node.parent
        if node.role != "left" or store.kind != "assignment_expression" or not is_statement(store):
            continue
        part, type, new = (
            plain(program.type_of(node)),
            plain(program.type_of(whole)),
            elements(program, whole),
        )
        for (path, _), at in zip(leaves(program, part), places, strict=False):
            for i, old in enumerate(new):
                new[i] = (
                    (f"@{path}" if at == i else old)
                    if isinstance(at, int)
                    else f"{at} == {i} ? @{path} : {old}"
                )
        value = (
            store["right"].text
            if store.operator == "="
            else f"{node.text} {store.operator[:-1]} ( {store['right'].text} )"
        )
        text = f"{{ {part} @ = ( {part} ) ( {value} ) ; {whole.text} = {built(type, new)} ; }}"
        edits = ready(store.parent.becomes(text))
        yield Site(store, way, type, f"Writing to `{type}` by {way}", edits, storage_of(program, whole))


def swizzle_subscripts(program: Program) -> Iterator[Site]:
    """The element is named directly, and can still be written to."""
    for node in program.root.find("subscript_expression"):
        swizzle, indices = bare(node["argument"]), node["indices"].children
        found = selection(program, swizzle) if swizzle.kind == "field_expression" else None
        if not (found and indices and is_pure(program, node)):
            continue
        whole, _, places = found
        place = "".join(f"( {indices[0].text} ) == {i} ? {at} : " for i, at in enumerate(places[:-1]))
        place, shape = f"( {place}{places[-1]} )", program.type_of(whole).shape
        path = f"[ {place} / {shape[1]} ] [ {place} % {shape[1]} ]" if shape[1:] else f"[ {place} ]"
        edits = ready(node.becomes(f"( {whole.text} ) {path}"))
        yield Site(node, "subscript of a swizzle", INT, "A subscript of a swizzle", edits)
