"""Remove and simplify declarations."""

import re
from collections.abc import Iterator
from itertools import pairwise

from shaderblame.hlsl.source.disguise import ATTRIBUTE
from shaderblame.hlsl.source.program import NUMTHREADS, Program
from shaderblame.hlsl.source.resources import REGISTER, VULKAN_BINDING
from shaderblame.hlsl.source.symbols import Sort, Symbol, declared_by
from shaderblame.hlsl.source.syntax import Node, arguments, callee
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.passes.inlining import assignments_to, calls_to
from shaderblame.search import halvings

DECORATION = re.compile(
    r"#[^\n]*|, space0\b|: packoffset \( [^)]*\)|\b(?:static const|const|static|inline|export|in|inout"
    r"|precise|row_major|column_major|globallycoherent|uniform)\b|(?<=\} );|(?<=; );"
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


def list_without(items: list[Node], dropped: set[int]) -> list[Edit]:
    text = " , ".join(item.text for i, item in enumerate(items) if i not in dropped)
    return [Edit(items[0].start, items[-1].end, text)] if items else []


def drop_parameters(current: Candidate) -> Iterator[Change]:
    program = current.program
    for function in program.functions():
        unused = [i for i, p in enumerate(program.parameters(function)) if not program.symbols.uses[p]]
        lists = [function.parameters, *map(arguments, calls_to(program, function))]
        for chosen in halvings(unused):
            yield Change([edit for items in lists for edit in list_without(items, set(chosen))])


def drop_outputs(current: Candidate) -> Iterator[Change]:
    """An `out` parameter goes together with the statements that set it."""
    program = current.program
    for function in program.functions():
        lists = [function.parameters, *map(arguments, calls_to(program, function))]
        for i, parameter in enumerate(program.parameters(function)):
            stores = assignments_to(current, parameter)
            if parameter.is_output and len(stores) == len(program.symbols.uses[parameter]):
                edits = [edit for items in lists for edit in list_without(items, {i})]
                yield Change(edits + [store.parent.removed() for store in stores])


def drop_members(current: Candidate) -> Iterator[Change]:
    """Drop members of structs and constant buffers, with the statements and initialisers that set them."""
    program, places = current.program, current.effects.places
    for owner in program.root.find("cbuffer", "struct_specifier"):
        members = [s for s in program.symbols.sorted(Sort.VARIABLE) if s.declaration.parent is owner["body"]]
        lists = [
            symbol.value.children
            for symbol in program.symbols.all
            if symbol.value and symbol.value.kind == "initializer_list"
            if symbol.declaration["type"].text == owner["name"].text
            and len(symbol.value.children) == len(members)
        ]
        uses = [program.symbols.uses[member] for member in members]
        unread = [i for i in range(len(members)) if all(places & {use, use.parent} for use in uses[i])]
        for chosen in halvings(unread):
            edits = [members[i].declaration.removed() for i in chosen]
            edits += (
                store.removed()
                for i in chosen
                for use in uses[i]
                if (store := use.enclosing("expression_statement"))
            )
            yield Change(edits + [edit for items in lists for edit in list_without(items, set(chosen))])


def unwrap_structs(current: Candidate) -> Iterator[Change]:
    """A struct with one field becomes that field's type."""
    program = current.program
    for struct in program.symbols.sorted(Sort.TYPE):
        fields = struct.declaration["body"].children
        if len(fields) == 1 and (field := program.symbols.of(fields[0])) and field.sort is Sort.VARIABLE:
            edits = [use.becomes(field.declaration["type"].text) for use in program.symbols.uses[struct]]
            edits += (Edit(use.start - 2, use.end) for use in program.symbols.uses[field])
            yield Change([struct.declaration.removed(), *edits])


def shrink_arrays(current: Candidate) -> Iterator[Change]:
    program = current.program
    for array in program.symbols.sorted(Sort.VARIABLE):
        declarator = array.identifier.parent
        if declarator.kind != "array_declarator":
            continue
        names = (use.parent if use.kind == "field_identifier" else use for use in program.symbols.uses[array])
        subscripts = [name.parent for name in names if name.parent.kind == "subscript_expression"]
        items = array.value.children if array.value else []
        first = [array.value.becomes(items[0].text)] if array.value and items else []
        yield Change(
            [declarator.becomes(array.name), *first, *(node["indices"].becomes("") for node in subscripts)]
        )
        length = program.constant(declarator["size"]) or len(items)
        for less in sorted({1, 2, 4, length // 2}):
            if 0 < less < length:
                beyond = [
                    n["indices"]
                    for n in subscripts
                    for i in n["indices"].children
                    if (program.constant(i) or 0) >= less
                ]
                edits = [
                    declarator.becomes(f"{array.name} [ {less} ]"),
                    *(n.becomes(f"[ {less - 1} ]") for n in beyond),
                ]
                yield Change(edits + list_without(items, set(range(less, length))))


def drop_decorations(current: Candidate) -> Iterator[Change]:
    """Drop attributes, qualifiers and stray semicolons. Every resource keeps its register."""
    source = current.program.source
    found = [*ATTRIBUTE.finditer(source), *DECORATION.finditer(source)]
    spans = [f.span() for f in found if not (NUMTHREADS.match(f[0]) or "vk ::" in f[0])]
    for resource in current.resources:
        attribute = VULKAN_BINDING.search(source, resource.declaration.start, resource.declaration.end)
        if attribute and resource.slot(VULKAN_BINDING) == resource.slot(REGISTER):
            spans.append(attribute.span())
    return (Change([Edit(*span)]) for span in spans)
