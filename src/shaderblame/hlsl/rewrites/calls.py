"""Move code into and out of functions, and make calls explicit."""

from collections.abc import Iterator
from functools import partial

from shaderblame.hlsl.rewrites.outputs import direction, is_copied_plainly
from shaderblame.hlsl.rewrites.safety import (
    can_name,
    exact_type,
    hoisting_point,
    is_statement,
    sole_callee,
    storage_of,
)
from shaderblame.hlsl.rewrites.sites import Site, ready, rewrite
from shaderblame.hlsl.rewrites.text import (
    MOST_COPIED_CHARACTERS,
    NEW_NAME,
    at_top,
    declared,
    keyword,
    preceded,
    scalars,
    spelled,
)
from shaderblame.hlsl.source.effects import effects_of
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import (
    JUMPS,
    LOOPS,
    Node,
    arguments,
    bare,
    callee,
    jump_target,
    jumps_to,
    text_after,
)
from shaderblame.hlsl.source.tokens import Edit

COMPUTATIONS = ("binary_expression", "conditional_expression", "call_expression")


@rewrite(
    "name-template-argument", "calls", "naming a template's argument", narrow=True, keywords=("template",)
)
def deductions(program: Program) -> Iterator[Site]:
    """It applies where a template has one parameter, which is the type of a parameter of the function."""
    for call in program.root.find("call_expression"):
        function = sole_callee(program, call) if call["function"].kind == "identifier" else None
        if not function or function.item is function.declaration:
            continue
        names = [
            symbol.name
            for node in function.item["parameters"].children
            if (symbol := program.symbols.of(node))
        ]
        given = (
            exact_type(program, argument)
            for parameter, argument in zip(program.parameters(function), arguments(call), strict=False)
            if [parameter.declaration["type"].text] == names and not program.declared_type(parameter).lengths
        )
        if (type := next(given, None)) and scalars(type) and can_name(program, type, call):
            end, phrase = call["function"].end, f"Deducing a template's argument from `{spelled(type)}`"
            yield Site(call, "deduction", phrase, ready(Edit(end, end, f"< {declared(type, '')} >")), type)


@rewrite("pass-default-argument", "calls", "passing a default argument explicitly", narrow=True)
def default_arguments(program: Program) -> Iterator[Site]:
    for call in program.root.find("call_expression"):
        if not (function := sole_callee(program, call)):
            continue
        values = [parameter.value for parameter in program.parameters(function)[len(arguments(call)) :]]
        if values and all(value and program.is_constant(value) for value in values):
            texts = [node.text for node in (*arguments(call), *values) if node]
            edits = ready(call["arguments"].becomes(f"( {' , '.join(texts)} )"))
            yield Site(call, "default argument", "A default argument", edits)


@rewrite("hoist-argument", "calls", "computing an argument into a local variable before the call")
def hoist_arguments(program: Program) -> Iterator[Site]:
    places = effects_of(program).places
    for call in program.root.find("call_expression"):
        for node in arguments(call):
            is_trivial = bare(node).kind == "identifier" or program.is_constant(bare(node))
            if is_trivial or bare(node) in places or program.constant(node) is not None:
                continue
            type = exact_type(program, node)
            is_data = type.form != "resource" and can_name(program, type, node)
            if is_data and (statement := hoisting_point(program, node)):
                edits = ready(
                    *preceded(statement, f"{declared(type, '@')} = {node.text} ;"), node.becomes("@")
                )
                called = "a function" if program.callees(call) else f"`{callee(call).text}`"
                phrase = f"Passing `{spelled(type)}` to {called}"
                yield Site(node, "argument", phrase, edits, type, storage_of(program, node))


def means_the_same_at(program: Program, function: Symbol, call: Node) -> bool:
    """Whether each name in the function's body would mean the same at the call."""
    caller = call.enclosing("function_definition")
    if not caller or caller.enclosing("struct_specifier", "template_declaration"):
        return False
    scope = function.declaration.parent
    outer = {
        s for s in effects_of(program).directly_named(function.declaration) if s.item not in function.item
    }
    outer = {symbol for symbol in outer if not symbol.is_member}
    names = {symbol.name for symbol in outer}
    names |= {callee(inner).text for inner in function.declaration.find("call_expression")}
    shadows = (s for s in program.symbols.all if s.name in names and s not in outer and not s.is_member)
    return (
        (scope is program.root or scope is caller.parent)
        and all(symbol.item.start < function.item.start for symbol in outer)
        and not any(s.function is caller or not s.function for s in shadows)
    )


def can_inline(program: Program, function: Symbol, call: Node) -> bool:
    definition, given, parameters = function.declaration, arguments(call), program.parameters(function)
    body, own = definition["body"], [s for s in program.symbols.all if s.function is definition]
    if (
        function.is_member
        or function.item is not definition
        or call.start < definition.end
        or "#" in body.text
    ):
        return False
    if len(given) != len(function.parameters) or len(given) != len(parameters) or body.find("ERROR"):
        return False
    if any(node is not body.children[-1] for node in jumps_to(definition)) or any(s.is_static for s in own):
        return False
    for parameter, argument in zip(parameters, given, strict=True):
        type = program.declared_type(parameter)
        if not can_name(program, type, call) or "precise" in parameter.qualifiers:
            return False
        if parameter.is_output and not is_copied_plainly(program, call, function, argument):
            return False
    is_small = len(body) <= MOST_COPIED_CHARACTERS
    return (
        is_small and effects_of(program).are_independent(given) and means_the_same_at(program, function, call)
    )


def inlined(program: Program, function: Symbol, call: Node, statement: Node) -> list[Edit]:
    body, is_void = function.declaration["body"], function.declaration["type"].text == "void"
    edits, before, after = [], [], []
    for number, (parameter, argument) in enumerate(
        zip(program.parameters(function), arguments(call), strict=True)
    ):
        name, is_read = f"@_{number}", not parameter.is_output or direction(parameter) == "inout"
        edits += [use.becomes(name) for use in program.symbols.uses[parameter]]
        before.append(
            f"{declared(program.declared_type(parameter), name)} {f'= {argument.text}' if is_read else ''} ;"
        )
        if parameter.is_output:
            after.append(f"{argument.text} = {name} ;")
    for node in jumps_to(function.declaration):
        edits.append(Edit(node.start, node.start + len("return"), "" if is_void else "@ ="))
    text = f"{{ {' '.join(before)} {text_after(body, edits)} {' '.join(after)} }}"
    if is_void:
        return [statement.becomes(text)]
    return [
        *preceded(statement, f"{declared(program.declared_type(function), '@')} ; {text}"),
        call.becomes("@"),
    ]


@rewrite("inline-call", "calls", "inlining a call")
def inline_calls(program: Program) -> Iterator[Site]:
    for call in program.root.find("call_expression"):
        if not (function := sole_callee(program, call)) or function.name.startswith(NEW_NAME):
            continue
        is_void, result = function.declaration["type"].text == "void", program.declared_type(function)
        if not (is_statement(call) if is_void else can_name(program, result, call)):
            continue
        if can_inline(program, function, call) and (statement := hoisting_point(program, call)):
            edits = partial(inlined, program, function, call, statement)
            yield Site(call, "call", "A call of a function", edits, touches=[statement if is_void else call])


def free_variables(program: Program, node: Node) -> list[Symbol] | None:
    """The locals that the node uses but does not declare. None if it cannot move to a function of its own."""
    function = node.enclosing("function_definition")
    if not function or function.enclosing("struct_specifier", "template_declaration") or "#" in node.text:
        return None
    found, evaluated = {}, set(program.expressions) if node.kind.endswith("_statement") else None
    for name in node.walk():
        for symbol in program.symbols.meanings.get(name, ()):
            if symbol.function is function and symbol.identifier not in node and not symbol.is_member:
                type = program.declared_type(symbol)
                is_data = symbol.sort is Sort.VARIABLE and scalars(type) and can_name(program, type, node)
                if not is_data or "precise" in symbol.qualifiers or (evaluated and name not in evaluated):
                    return None
                found[symbol] = True
    return None if function.find("using_declaration") else list(found)


def outlined(program: Program, node: Node, variables: list[Symbol], result: str, body: str) -> list[Edit]:
    written = effects_of(program).writes(node)
    parameters = (
        f"{'inout' if s in written else ''} {declared(program.declared_type(s), s.name)}" for s in variables
    )
    call = f"@ ( {' , '.join(symbol.name for symbol in variables)} ) {';' if result == 'void' else ''}"
    return [at_top(node, f"static {result} @ ( {' , '.join(parameters)} ) {{ {body} }}"), node.becomes(call)]


@rewrite("outline-expression", "calls", "moving an expression into a function of its own", removes=False)
def outline_expressions(program: Program) -> Iterator[Site]:
    effects = effects_of(program)
    for node in program.expressions:
        if (
            node.kind in COMPUTATIONS
            and (type := exact_type(program, node)).numeric
            and effects.is_pure(node)
        ):
            variables = free_variables(program, node)
            if variables and not all("const" in symbol.qualifiers for symbol in variables):
                edits = partial(outlined, program, node, variables, str(type), f"return {node.text} ;")
                yield Site(node, "expression", f"An expression of type `{type}`", edits, type)


@rewrite("outline-statement", "calls", "moving a loop or a branch into a function of its own", removes=False)
def outline_statements(program: Program) -> Iterator[Site]:
    for node in program.root.find(*LOOPS, "if_statement", "switch_statement"):
        targets = (jump_target(jump) for jump in node.find(*JUMPS))
        if all(target and target in node for target in targets):
            variables = free_variables(program, node)
            # A signature's output may not be read, as passing it `inout` would.
            if variables is not None and not any(
                s.is_output and ":" in s.declaration.text for s in variables
            ):
                edits = partial(outlined, program, node, variables, "void", node.text)
                yield Site(node, keyword(node), f"A `{keyword(node)}` statement", edits)
