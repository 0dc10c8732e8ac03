"""Small changes to a tree. Each pass proposes them, and the search drops those that are not well defined."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from shaderblame.hlsl.types import Type
from shaderblame.model import Kind
from shaderblame.suites.random.tree.functions import Argument, Call
from shaderblame.suites.random.tree.nodes import (
    REMOVED,
    Invalid,
    Node,
    rewritten,
    substituted,
    walk,
)
from shaderblame.suites.random.tree.operators import Assign
from shaderblame.suites.random.tree.places import Field, Index, Name, Variable, root
from shaderblame.suites.random.tree.program import RandomProgram, features_of
from shaderblame.suites.random.tree.resources import ResourceVariable
from shaderblame.suites.random.tree.statements import Arm, Declare, Evaluate, Output
from shaderblame.suites.random.tree.syntax import Expression, Statement
from shaderblame.suites.random.tree.types import Member, Struct, array, is_aggregate
from shaderblame.suites.random.tree.values import Given

Change = Callable[[RandomProgram], RandomProgram]
"""Raises `Invalid`."""
MOST_NODES_TO_END_WITH = 60
PLAINER_SCALARS = {
    "int16_t": ("int",),
    "uint16_t": ("int", "uint", "int16_t"),
    "uint": ("int",),
    "bool": ("int",),
    "int64_t": ("int",),
    "uint64_t": ("int", "uint", "int64_t"),
    "half": ("int", "float", "int16_t"),
    "float": ("int",),
    "double": ("int", "float", "int64_t"),
}


def putting(old: object, new: object) -> Change:
    return lambda program: substituted(program, old, new)


def without_unused(program: RandomProgram) -> RandomProgram:
    """Remove the unused variables whose initialisers are only constants or inputs."""
    nodes = walk(program)
    named = {node.variable.name for node in nodes if isinstance(node, Name)}
    unused = {
        id(node): REMOVED
        for node in nodes
        if isinstance(node, Declare) and isinstance(node.initial, Given) and node.variable.name not in named
    }
    return rewritten(program, lambda node: unused.get(id(node))) if unused else program


def inline_variables(program: RandomProgram) -> Iterator[Change]:
    def inlining(declaration: Declare) -> Change:
        def change(node: Any) -> Any:
            is_use = isinstance(node, Name) and node.variable is declaration.variable
            return REMOVED if node is declaration else declaration.initial if is_use else None

        return lambda program: rewritten(program, change)

    nodes = walk(program)
    shown = {root(node.shown) for node in nodes if isinstance(node, Output)}
    for node in (node for node in nodes if isinstance(node, Declare)):
        fits = node.initial.type == node.variable.type and not node.initial.braced
        if fits and (isinstance(node.initial, Name) or node.variable not in shown):
            yield inlining(node)


def fold_assignments(program: RandomProgram) -> Iterator[Change]:
    """A variable starts with the value that an assignment gave it, and the assignment goes."""

    def folding(statement: Evaluate, declaration: Declare) -> Change:
        start = Given(declaration.variable.type, tuple(program.run().seen.get(statement.expression, [1])))
        changes = {id(statement): REMOVED, id(declaration): Declare(declaration.variable, start)}
        return lambda program: rewritten(program, lambda node: changes.get(id(node)))

    nodes = walk(program)
    declarations = {node.variable: node for node in nodes if isinstance(node, Declare)}
    for node in nodes:
        if isinstance(node, Evaluate) and isinstance(node.expression, Assign):
            variable = root(node.expression.target)
            if variable in declarations and not variable.storage:
                yield folding(node, declarations[variable])


def unwrap_structs(program: RandomProgram) -> Iterator[Change]:
    """A struct with one member becomes that member."""

    def unwrapping(struct: Struct) -> Change:
        def apply(program: RandomProgram) -> RandomProgram:
            replaced: dict[int, Any] = {}

            def change(node: Any) -> Any:
                if isinstance(node, Field) and node.whole.type == struct:
                    return rewritten(node.whole, change, replaced)
                is_struct = isinstance(node, Struct) and node.name == struct.name
                return array(struct.members[0].type, *node.lengths) if is_struct else None

            return rewritten(program, change, replaced)

        return apply

    structs = dict.fromkeys(each.innermost for each in types_in(program))
    return (unwrapping(type) for type in structs if isinstance(type, Struct) and len(type.members) == 1)


def by_swizzle(program: RandomProgram) -> bool:
    return "output by swizzle" in features_of(program)


def new_name(program: RandomProgram) -> str:
    names = {node.name for node in walk(program) if isinstance(node, Variable)}
    return next(name for number in count() if (name := f"w{number}") not in names)


def end_with_expression(program: RandomProgram) -> Iterator[Change]:
    """End the program early, with an output of one subexpression of some statement."""

    def ending(place: int, expression: Expression) -> Change:
        variable = Variable(new_name(program), expression.type)
        return lambda program: replace(
            program,
            body=(
                *program.body[:place],
                Declare(variable, expression),
                Output(Name(variable), by_swizzle(program)),
            ),
        )

    for place, statement in enumerate(program.body):
        if not isinstance(statement, Output) and len(nodes := walk(statement)) <= MOST_NODES_TO_END_WITH:
            for node in nodes:
                is_whole = isinstance(statement, Declare) and node is statement.initial
                if isinstance(node, Expression) and not (is_whole or isinstance(node, Given | Name | Assign)):
                    yield ending(place, node)
                elif isinstance(node, Assign) and isinstance(node.source, Name):
                    yield ending(place, node.source)


def drop_parts(program: RandomProgram) -> Iterator[Change]:
    for node in walk(program):
        if isinstance(node, Statement | Arm | Argument):
            yield putting(node, REMOVED)


def unwrap_control_flow(program: RandomProgram) -> Iterator[Change]:
    for node in walk(program):
        if isinstance(node, Statement):
            yield from (putting(node, statements) for statements in node.unwrapped())


def unwrap_variables(program: RandomProgram) -> Iterator[Change]:
    """An array becomes one of its elements, and a struct one of its members."""

    def unwrapping(old: Variable, type: Type) -> Change:
        def retyped(initial: Expression | None) -> Any:
            return replace(initial, of=type) if isinstance(initial, Given) else initial

        def change(node: Any) -> Any:
            if (
                isinstance(node, Index | Field)
                and isinstance(node.whole, Name)
                and node.whole.variable is old
            ):
                return Name(new)
            if isinstance(node, Declare) and node.variable is old:
                return Declare(new, retyped(node.initial))
            return new if node is old else None

        new = replace(old, type=type, initial=retyped(old.initial))
        return lambda program: rewritten(program, change)

    found = {
        (node.whole.variable, node.type): None
        for node in walk(program)
        if isinstance(node, Index | Field) and isinstance(node.whole, Name) and is_aggregate(node.whole.type)
    }
    for variable, type in found:
        with suppress(Invalid):
            yield unwrapping(variable, type)


def drop_expressions(program: RandomProgram) -> Iterator[Change]:
    seen, nodes = program.run().seen, walk(program)
    shown = {node.shown for node in nodes if isinstance(node, Output)}
    for node in nodes:
        if isinstance(node, Expression) and not isinstance(node, Given) and node not in shown:
            if not is_aggregate(node.type) or node.braced or is_initial(node, nodes):
                is_constant = all(n.constant for n in walk(node) if isinstance(n, Given))
                for constant in dict.fromkeys((False, is_constant)):
                    yield putting(node, Given(node.type, tuple(seen.get(node, [1])), constant))
            yield from (
                putting(node, operand) for operand in node.operands() if not isinstance(operand, Given)
            )


def is_initial(expression: Expression, nodes: list[Node]) -> bool:
    return any(isinstance(node, Declare) and node.initial is expression for node in nodes)


def inline_calls(program: RandomProgram) -> Iterator[Change]:
    for node in walk(program):
        with suppress(Invalid):
            if isinstance(node, Evaluate) and isinstance(node.expression, Call):
                yield putting(node, node.expression.inlined(Evaluate))
            elif isinstance(node, Declare) and isinstance(node.initial, Call):
                yield putting(node, node.initial.inlined(partial(Declare, node.variable)))


def replace_places(program: RandomProgram) -> Iterator[Change]:
    """Replace an aggregate or an lvalue with a new local variable, since no input can replace it."""
    seen, nodes = program.run().seen, walk(program)
    name = new_name(program)
    for node in nodes:
        is_place = isinstance(node, Expression) and (node.writable or is_aggregate(node.type))
        if isinstance(node, Expression) and is_place and not node.braced and not is_local(node):
            variable = Variable(name, node.type)
            numbers = tuple(seen.get(node, range(1, 12)))
            yield declaring(Declare(variable, Given(node.type, numbers)), node)


def is_local(node: Expression) -> bool:
    return isinstance(node, Name) and not node.variable.storage


def declaring(new: Declare, old: Expression) -> Change:
    def change(program: RandomProgram) -> RandomProgram:
        body = substituted(program.body, old, Name(new.variable))
        if isinstance(old, Name):
            body = substituted(body, old.variable, new.variable)
        shown = [Output(Name(new.variable), by_swizzle(program))] * old.writable
        return replace(program, body=(new, *body, *shown))

    return change


def unwrap_declarations(program: RandomProgram) -> Iterator[Change]:
    """A variable takes an operand of its initialiser, and that operand's type."""
    for node in walk(program):
        if isinstance(node, Declare):
            for operand in (node.initial, *node.initial.operands()):
                if operand.type != node.variable.type and not isinstance(operand, Given):
                    yield redeclaring(node, operand)


def redeclaring(old: Declare, initial: Expression) -> Change:
    new = replace(old.variable, type=initial.type)
    return lambda program: rewritten(
        program, lambda node: Declare(new, initial) if node is old else new if node is old.variable else None
    )


def simplify_nodes(program: RandomProgram) -> Iterator[Change]:
    for node in walk(program):
        with suppress(Invalid):
            yield from [putting(node, simpler) for simpler in node.simpler()]
        if isinstance(node, Variable) and node.storage not in ("", "const", "static local"):
            yield localising(node)


def localising(old: Variable) -> Change:
    def change(program: RandomProgram) -> RandomProgram:
        new, initial = (
            Variable(old.name.replace("B", "v"), old.type, order=old.order),
            old.initial or Given(old.type, (0,)),
        )

        def local(node: Any) -> Any:
            if getattr(node, "variable", None) is old and hasattr(node, "indices"):
                return node.in_array(Name(new))
            return new if node is old else None

        return replace(program, body=(Declare(new, initial), *rewritten(program.body, local)))

    return change


def types_in(program: RandomProgram) -> list[Type]:
    found: dict[Type, None] = {}
    rewritten(program, lambda node: found.update({node: None}) if isinstance(node, Type) else None)
    return list(found)


def retyping(applies: Callable[[Type], bool], **changes: Any) -> Change:
    return lambda program: rewritten(
        program, lambda node: replace(node, **changes) if isinstance(node, Type) and applies(node) else None
    )


def unwrap_constants(program: RandomProgram) -> Iterator[Change]:
    """A struct in a constant buffer becomes the whole buffer."""
    for node in walk(program):
        if isinstance(node, Field) and isinstance(node.whole, Name) and node.type.form == "struct":
            outer = node.whole.variable
            if isinstance(outer, ResourceVariable) and isinstance(outer.initial, Given):
                inner = ResourceVariable(
                    outer.name, node.type, Kind.CONSTANT.value, replace(outer.initial, of=node.type)
                )
                yield putting(node, Name(inner))


def simplify_structs(program: RandomProgram) -> Iterator[Change]:
    for struct in (type for type in types_in(program) if isinstance(type, Struct)):
        for part in ("base", "generic"):
            if getattr(struct, part):
                yield retyping(lambda type, name=struct.name: type.name == name, **{part: None})  # type: ignore[misc]
        for member in struct.own:
            yield putting(member, REMOVED)
            if member.order or member.bits:
                yield putting(member, Member(member.name, member.type))
            if member.type.lengths or member.type.shape:
                yield putting(member, replace(member, type=member.type.indexed()))


def shorten_arrays(program: RandomProgram) -> Iterator[Change]:
    """Shorten arrays, and bring the given indices into range."""

    def shortening(old: tuple[int, ...], most: int) -> Change:
        indices = {
            node.index: replace(node.index, numbers=tuple(number % most for number in node.index.numbers))
            for node in walk(program)
            if isinstance(node, Index) and isinstance(node.index, Given) and node.whole.type.lengths
        }
        retype = retyping(
            lambda type: type.lengths == old, lengths=tuple(min(length, most) for length in old)
        )
        return lambda program: retype(rewritten(program, indices.get))

    for lengths in sorted({type.lengths for type in types_in(program) if max(type.lengths, default=0) > 2}):
        yield from (shortening(lengths, most) for most in (2, 3, 4) if most < max(lengths))


def simplify_numbers(program: RandomProgram) -> Iterator[Change]:
    numeric = [type for type in (each.innermost for each in types_in(program)) if type.numeric]
    for shape in sorted({type.shape for type in numeric if type.shape}):
        for plainer in ((), (2,), (2, 2), (2, 3), (3,), (4,)):
            if (len(plainer), plainer) < (len(shape), shape) or (1 in shape and plainer != shape):
                yield retyping(lambda type, old=shape: type.shape == old, shape=plainer)  # type: ignore[misc]
    for name in sorted({type.name for type in numeric}):
        for scalar in PLAINER_SCALARS.get(name, ()):
            yield retyping(lambda type, old=name: type.name == old, name=scalar)  # type: ignore[misc]
    for type in numeric:
        if type.shape and type.name != "int":
            yield retyping(lambda other, old=type: other.innermost == old, name="int")  # type: ignore[misc]


PASSES = (
    unwrap_control_flow,
    end_with_expression,
    drop_parts,
    unwrap_declarations,
    drop_expressions,
    inline_calls,
    simplify_nodes,
    unwrap_variables,
    replace_places,
    unwrap_constants,
    simplify_structs,
    unwrap_structs,
    inline_variables,
    fold_assignments,
    shorten_arrays,
    simplify_numbers,
)
