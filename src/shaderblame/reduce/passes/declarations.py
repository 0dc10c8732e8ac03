"""Remove and simplify declarations."""

import re
from collections.abc import Iterator
from itertools import pairwise

from shaderblame.hlsl.source.disguise import ATTRIBUTE, semantics
from shaderblame.hlsl.source.program import NUMTHREADS, Program
from shaderblame.hlsl.source.resources import REGISTER, VULKAN_BINDING
from shaderblame.hlsl.source.symbols import Sort, Symbol, declared_by
from shaderblame.hlsl.source.syntax import Node, arguments, callee, without_items
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.passes.inlining import assignments_to, calls_to
from shaderblame.search import halvings

DECORATION = re.compile(
    r"#[^\n]*|, space0\b|: packoffset \( [^)]*\)|\b(?:const|static|inline|export|in|inout"
    r"|precise|row_major|column_major|globallycoherent|uniform)\b"
)


def flatten_namespaces(current: Candidate) -> Iterator[Change]:
    source = current.program.source
    for namespace in current.program.root.find("namespace_definition"):
        name, body = re.escape(namespace["name"].text), namespace["body"]
        mentions = re.finditer(rf"using namespace (?:\w+ :: )*{name} ;|\b{name} ::", source)
        edits = [Edit(namespace.start, body.start + 1), Edit(body.end - 1, body.end)]
        yield Change(edits + [Edit(*found.span()) for found in mentions])


def outermost_name(node: Node) -> Node:
    """The name with any namespaces before it."""
    return (
        outermost_name(node.parent)
        if node.parent.kind == "qualified_identifier" and node.role == "name"
        else node
    )


def expand_aliases(current: Candidate) -> Iterator[Change]:
    program = current.program
    for alias in program.symbols.sorted(Sort.TYPE):
        if (
            alias.declaration.kind in ("type_definition", "alias_declaration")
            and alias.declarator is alias.identifier
        ):
            type = program.declared_type(alias)
            text = str(type) if type.numeric else alias.declaration["type"].text
            uses = (outermost_name(use).becomes(text) for use in program.symbols.uses[alias])
            yield Change([alias.declaration.removed(), *uses])


def expand_enumerations(current: Candidate) -> Iterator[Change]:
    program = current.program
    for enumeration in program.root.find("enum_specifier"):
        edits, number = [enumeration.removed()], -1
        for node in enumeration["body"].children:
            number = number + 1 if (given := program.constant(node["value"])) is None else given
            uses = program.symbols.uses[symbol] if (symbol := program.symbols.of(node)) else []
            edits += (outermost_name(use).becomes(str(number)) for use in uses)
        if type := program.symbols.of(enumeration):
            base = enumeration["base"].text or "int"
            edits += (outermost_name(use).becomes(base) for use in program.symbols.uses[type])
        yield Change(edits)


def split_declarations(current: Candidate) -> Iterator[Change]:
    splits = []
    for node in current.program.root.find("declaration", "field_declaration"):
        if len(symbols := declared_by(node)) > 1 and node.role != "initializer":
            type = node.source[node.start : node["type"].end]
            commas = ((a.declarator.end, b.declarator.start) for a, b in pairwise(symbols))
            splits.append([Edit(*comma, f"; {type}") for comma in commas])
    for chosen in halvings(splits):
        yield Change([edit for split in chosen for edit in split])


def template_arguments(program: Program, template: Symbol, names: list[str], use: Node) -> dict[str, str]:
    """The template's arguments at one use: the explicit ones, and those that are easy to deduce."""
    given = use.parent["arguments"].children if use.role == "name" else []
    found: dict[str, str] = {}
    if (call := use.enclosing("call_expression")) and callee(call) is use:
        for parameter, argument in zip(template.parameters, arguments(call), strict=False):
            type, declared = program.type_of(argument), parameter["type"]
            patterns = zip(declared["arguments"].children, (type.name, *type.shape), strict=False)
            implied = {node.text: str(part) for node, part in patterns} or {declared.text: str(type)}
            found = {name: text for name, text in implied.items() if type.name} | found
    return found | dict(zip(names, (node.text for node in given), strict=False))


def instantiate_templates(current: Candidate) -> Iterator[Change]:
    """Turn a template into its instance for one use, and let every use have that instance."""
    program = current.program
    for template in reversed(program.symbols.all):
        if template.item.kind != "template_declaration":
            continue
        header, uses = template.item["parameters"], program.symbols.uses[template]
        parameters = [symbol for node in header.children if (symbol := program.symbols.of(node))]
        names = [parameter.name for parameter in parameters]
        edits = [Edit(template.item.start, header.end)]
        edits += [
            use.parent["arguments"].becomes("") for use in uses if use.parent.kind.startswith("template_")
        ]
        for use in uses:
            given = template_arguments(program, template, names, use)
            if given.keys() >= set(names):
                yield Change(
                    edits + [n.becomes(given[p.name]) for p in parameters for n in program.symbols.uses[p]]
                )


def parameter_lists(program: Program, function: Symbol) -> list[list[Node]]:
    """Its parameters, and the arguments of each call."""
    return [function.parameters, *map(arguments, calls_to(program, function))]


def drop_parameters(current: Candidate) -> Iterator[Change]:
    """Drop unused parameters, and `out` parameters that are only set, with the statements that set them."""
    program = current.program
    for function in program.functions():
        parameters, lists = program.parameters(function), parameter_lists(program, function)
        stores = [assignments_to(current, p) if p.is_output else [] for p in parameters]
        unused = [i for i, p in enumerate(parameters) if not program.symbols.uses[p]]
        only_set = [
            [i] for i, p in enumerate(parameters) if 0 < len(stores[i]) == len(program.symbols.uses[p])
        ]
        for chosen in (*halvings(unused), *only_set):
            edits = [store.parent.removed() for i in chosen for store in stores[i]]
            for items in lists:
                edits += without_items(items, [item for i, item in enumerate(items) if i in chosen])
            yield Change(edits)


def drop_results(current: Candidate) -> Iterator[Change]:
    """A function whose result is never used returns `void`."""
    program = current.program
    for function in program.functions():
        returns = [node for node in function.declaration.find("return_statement") if node.children]
        if returns and all(
            call.parent.kind == "expression_statement" for call in calls_to(program, function)
        ):
            last = function.declaration["body"].children[-1]
            edits = [node.becomes("" if node is last else "return ;") for node in returns]
            body = function.declaration["body"].start
            edits += (Edit(start, end) for start, end in semantics(program.source) if end == body - 1)
            yield Change([function.declaration["type"].becomes("void"), *edits])


def localise_globals(current: Candidate) -> Iterator[Change]:
    """A `static` or `groupshared` variable that only the entry point uses becomes one of its locals."""
    program, entry = current.program, current.entry
    for variable in program.symbols.sorted(Sort.VARIABLE):
        declaration, uses = variable.declaration, program.symbols.uses[variable]
        if entry and declaration.parent is program.root and variable.qualifiers & {"static", "groupshared"}:
            is_shared = "groupshared" in variable.qualifiers and current.thread_count > 1
            if not is_shared and all(use in entry.declaration["body"] for use in uses):
                text, start = (
                    program.source[declaration["type"].start : declaration.end],
                    entry.declaration["body"].start + 1,
                )
                yield Change([declaration.removed(), Edit(start, start, text)])


def drop_decorations(current: Candidate) -> Iterator[Change]:
    """Drop attributes and qualifiers. Every resource keeps its register, and a global stays `static`."""
    program, source = current.program, current.program.source
    variables = program.symbols.sorted(Sort.VARIABLE)
    fixed = {source.find("static", v.declaration.start) for v in variables if v.is_static and not v.function}
    found = [*ATTRIBUTE.finditer(source), *DECORATION.finditer(source)]
    spans = [f.span() for f in found if not (NUMTHREADS.match(f[0]) or "vk ::" in f[0] or f.start() in fixed)]
    for resource in current.resources:
        attribute = VULKAN_BINDING.search(source, resource.declaration.start, resource.declaration.end)
        if attribute and resource.slot(VULKAN_BINDING) == resource.slot(REGISTER):
            spans.append(attribute.span())
    return (Change([Edit(*span) for span in chosen]) for chosen in halvings(spans))
