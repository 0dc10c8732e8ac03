"""Change how a function's results and output arguments leave it."""

from collections.abc import Iterator

from shaderblame.hlsl.rewrites.safety import (
    all_calls,
    can_name,
    exact_type,
    hoisting_point,
    is_statement,
    sole_callee,
    stays_in_place,
    storage_of,
)
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.text import NEW_NAME, at_top, declared, scalars, spelled
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Symbol
from shaderblame.hlsl.source.syntax import Node, arguments, bare, jumps_to, receiver, wrapped
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import Type


def direction(parameter: Symbol) -> str:
    return "inout" if parameter.qualifiers & {"in", "inout"} else "out"


def outermost(function: Symbol) -> Node:
    """The function, or its outermost namespace. What is declared before that is visible to every caller."""
    return [function.item, *function.item.ancestors()][-2]


def is_copied_plainly(program: Program, call: Node, function: Symbol, argument: Node) -> bool:
    """Whether an output argument may be read before the call and written after it.

    Nothing else in the call may write its variable, the function may not name it, and its indices must not
    change.
    """
    effects = effects_of(program)
    variable, owner = effects.variable(argument), receiver(call)
    others = [node for node in (*arguments(call), *filter(None, [owner])) if node is not argument]
    written = [effects.variable(target) for target in effects.targets_of(call) if target is not argument]
    return (
        not any("groupshared" in parameter.qualifiers for parameter in program.parameters(function))
        and stays_in_place(program, argument, call)
        and variable not in written
        and variable not in effects.reads(function.declaration["body"]) | effects.summary(function)
        and all(effects.commute(argument, other) for other in others)
    )


def ends_statement(program: Program, call: Node, argument: Node) -> Node | None:
    """The statement, if it does nothing after the call but store the result away from the argument."""
    effects, parent = effects_of(program), call.parent
    if is_statement(call):
        return parent
    if parent.kind == "assignment_expression" and is_statement(parent):
        variable, left = effects.variable(argument), parent["left"]
        is_apart = variable not in effects.reads(left) and effects.variable(left) not in effects.reads(
            argument
        )
        return parent.parent if is_apart and effects.is_pure(left) else None
    is_whole_value = parent.kind == "init_declarator" and parent.parent.children[-1] is parent
    return parent.parent if is_whole_value and hoisting_point(program, call) is parent.parent else None


@rewrite(
    "copy-output-argument",
    "calls",
    "passing a local variable for an output argument, and copying it back",
    narrow=True,
    keywords=("out",),
)
def output_arguments(program: Program) -> Iterator[Site]:
    for call in program.root.find("call_expression"):
        function = sole_callee(program, call)
        for parameter, argument in zip(
            program.parameters(function) if function else (), arguments(call), strict=False
        ):
            wanted, given = program.declared_type(parameter), exact_type(program, argument)
            if not (function and parameter.is_output and wanted.numeric and given.numeric):
                continue
            storage = storage_of(program, argument)
            is_plain = bare(argument).kind == "identifier" and wanted == given and not storage
            if is_plain or argument.text.startswith(NEW_NAME) or wanted.shape != given.shape:
                continue
            statement, way = ends_statement(program, call, argument), direction(parameter)
            if statement and is_copied_plainly(program, call, function, argument):
                opening, closing = ("", "") if statement.kind == "declaration" else "{}"
                start = f"= ( {wanted} ) {argument.text}" if way == "inout" else ""
                around = (
                    statement,
                    f"{opening} {wanted} @ {start} ;",
                    f"{argument.text} = ( {given} ) @ ; {closing}",
                )
                edits = ready(*wrapped([around]), argument.becomes("@"))
                operation = "converted output" if wanted != given else "output"
                what = (
                    f"`{given}`" if bare(argument).kind == "identifier" else f"a `{given}` element or member"
                )
                phrase = f"Passing {what} as `{way} {wanted}`"
                yield Site(argument, operation, phrase, edits, given, storage, [statement])


def through_static(
    program: Program, function: Symbol, parameter: Symbol, calls: dict[Node, Node]
) -> list[Edit]:
    """Edits that use a static variable for the parameter. Each call comes with its argument for it."""
    type, result = program.declared_type(parameter), program.declared_type(function)
    is_void = function.declaration["type"].text == "void"
    statics = f"static {declared(type, '@')} ;" + ("" if is_void else f"static {result} @_result ;")
    body = function.declaration["body"].start + 1
    edits = [
        at_top(outermost(function), statics),
        parameter.declaration.becomes(declared(type, parameter.name)),
        Edit(body, body, f"@ = {parameter.name} ;" if direction(parameter) == "inout" else ""),
        *(use.becomes("@") for use in program.symbols.uses[parameter]),
    ]
    before, after = ("(", ", ( void ) 0 )") if is_void else (f"( ( {result} ) ( @_result =", ", @_result ) )")
    return edits + wrapped(
        (call, before, f", {argument.text} = @ {after}") for call, argument in calls.items()
    )


@rewrite(
    "output-through-static",
    "calls",
    "returning an output parameter through a static variable",
    narrow=True,
    keywords=("out",),
)
def output_parameters(program: Program) -> Iterator[Site]:
    for function in program.functions():
        result, parameters = program.declared_type(function), program.parameters(function)
        is_returnable = function.declaration["type"].text == "void" or result.numeric
        calls = all_calls(program, function) if is_returnable and any(p.is_output for p in parameters) else []
        if not calls or any(len(arguments(call)) != len(parameters) for call in calls):
            continue
        for position, parameter in enumerate(parameters):
            type, given = (
                program.declared_type(parameter),
                {call: arguments(call)[position] for call in calls},
            )
            if not (parameter.is_output and scalars(type) and can_name(program, type, outermost(function))):
                continue
            if all(
                exact_type(program, argument).shape == type.shape
                and is_copied_plainly(program, call, function, argument)
                and not any(other is not call and other in call for other in calls)
                for call, argument in given.items()
            ):
                operation = "value" if type.numeric else type.form
                phrase = f"An `{direction(parameter)}` parameter of type `{spelled(type)}`"
                edits = ready(*through_static(program, function, parameter, given))
                passed = (
                    Type(type.name, type.shape[:1]) if type.numeric else type
                )  # a matrix goes as a vector
                yield Site(
                    parameter.declaration, operation, phrase, edits, passed, touches=[function.item, *calls]
                )


@rewrite(
    "result-through-static", "calls", "returning a function's result through a static variable", narrow=True
)
def results(program: Program) -> Iterator[Site]:
    for function in program.functions():
        type, declaration = program.declared_type(function), function.declaration
        if not (type.numeric and type.shape and (calls := all_calls(program, function))):
            continue
        returns = jumps_to(declaration)
        if (
            all(node.children for node in returns)
            and declaration["body"].start == function.declarator.end + 1
        ):
            edits = [at_top(outermost(function), f"static {type} @ ;"), declaration["type"].becomes("void")]
            edits += (node.becomes(f"{{ @ = {node.children[0].text} ; return ; }}") for node in returns)
            edits += wrapped((call, f"( ( {type} ) (", ", @ ) )") for call in calls)
            phrase, touched = f"Returning a `{type}`", [function.item, *calls]
            yield Site(declaration, "result", phrase, ready(*edits), type, touches=touched)
