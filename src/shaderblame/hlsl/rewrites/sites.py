"""A place where a workaround applies, what sets it apart, and the text that workarounds share."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shaderblame.hlsl.source.effects import WRITERS, access_path
from shaderblame.hlsl.source.program import COMPARISONS, Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node, bare, callee
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import RESOURCES, Type
from shaderblame.wording import with_articles

HELPER = "shaderblame_"
MOST_LEAVES = 256
AGGREGATE = Type("struct")
"""It stands for every struct and array."""
INT = Type("int")
"""It stands for every type."""
ANY_INTRINSIC = "an intrinsic"
OPERATOR_CLASSES = {
    **dict.fromkeys(("+", "-", "*", "/", "%"), "arithmetic"),
    **dict.fromkeys(("&", "|", "^"), "bitwise"),
    **dict.fromkeys(("<<", ">>"), "shift"),
    **dict.fromkeys(COMPARISONS, "comparison"),
}
PRODUCT = "a product"
"""Of two matrices. Most languages give that another meaning than other arithmetic."""
OR = " or "
CHANGES = {
    "conversions": "doing each {what} of a {shape} one component at a time",
    "operations": "applying {what} to a {shape} one component at a time",
    "constructors": "filling a {shape} element by element, with no constructor",
    "part_reads": "reading a {shape} by constant subscripts, not by {what}",
    "part_writes": "writing a whole {shape}, not a part by {what}",
    "increments": "writing `+= 1` and `-= 1` for `++` and `--` on a {shape}",
    "compound_assignments": "spelling out each compound assignment to a {shape}",
    "output_arguments": "passing a plain local variable for each output argument",
    "output_parameters": "returning each {shape} through a static variable, not an output parameter",
    "results": "returning each {shape} through a static variable, not as a function's result",
    "deductions": "naming the argument of each template that is called with a {shape}",
    "swizzle_subscripts": "naming the element in place of each subscript of a swizzle",
    "shift_counts": "masking the count of each shift",
    "promotions": "casting `bool` operands of arithmetic to `int`",
    "initialiser_lists": "initialising each {shape} without a list",
    "constant_initialisers": "making each constant initialiser with a {shape} depend on a variable",
    "flat_casts": "doing each {what} to a whole {shape} one scalar at a time",
    "copies": "copying each {shape} one scalar at a time",
    "padding": "declaring the padding of structs as members",
    "stored_bools": "declaring each `bool` in a buffer as `uint`",
    "stored_matrices": "declaring each matrix in a constant buffer as an array of its {what}",
    "orientations": "dropping `row_major` and `column_major` outside buffers",
    "inheritance": "copying the members of a base into the derived struct",
    "bit_fields": "declaring bit-fields as whole members",
}


class Site(NamedTuple):
    node: Node
    operation: str
    type: Type
    """What it works on."""
    phrase: str
    """For a title."""
    edits: Callable[[], Sequence[Edit]]
    """An `@` in them becomes a new name."""
    storage: frozenset[str] = frozenset()
    workaround: str = ""

    @property
    def scalar_traits(self) -> list[str]:
        """The most telling first. A plain `int` has none."""
        name = self.type.name
        traits = {"bool": name == "bool", "16-bit": "16" in name or name == "half"}
        traits |= {"64-bit": "64" in name or name == "double", "unsigned": name.startswith("uint")}
        return [trait for trait, holds in (traits | {"floating": self.type.scalar.floating}).items() if holds]

    @property
    def pattern(self) -> "Pattern":
        return Pattern(
            self.workaround,
            self.operation,
            shape_of(self.type),
            (*self.scalar_traits[:1], *sorted(self.storage)),
        )


class Pattern(NamedTuple):
    """A kind of site, by what a bug needs of it."""

    workaround: str
    operation: str
    shape: str
    traits: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return self.operation.split(OR)

    @property
    def is_call(self) -> bool:
        is_operator = self.operation in (*OPERATOR_CLASSES.values(), PRODUCT) or "unary" in self.operation
        return self.workaround == "operations" and not is_operator

    @property
    def change(self) -> str:
        """What its workaround does, in words."""
        is_named = self.is_call and self.operation != ANY_INTRINSIC
        what = OR.join(f"`{name}`" for name in self.names) if is_named else self.operation
        shape = " ".join([*self.traits, self.shape])
        return with_articles(CHANGES[self.workaround].format(what=what, shape=shape))

    def without(self, traits: Container[str]) -> "Pattern":
        return self._replace(traits=tuple(trait for trait in self.traits if trait not in traits))

    def may_fit(self, source: str) -> bool:
        """Much cheaper than parsing."""
        return not self.is_call or self.operation == ANY_INTRINSIC or any(n in source for n in self.names)

    def fits(self, site: Site) -> bool:
        is_call = self.operation == ANY_INTRINSIC and site.node.kind == "call_expression"
        return (
            (site.workaround, shape_of(site.type)) == (self.workaround, self.shape)
            and (site.operation == self.operation or is_call)
            and {*site.scalar_traits, *site.storage}.issuperset(self.traits)
        )


def intrinsic_class(name: str) -> str:
    """A minimum and its maximum are one class, like `<` and `>`."""
    found = re.fullmatch(r"(\w*[mM])(?:in|ax)", name)
    return f"{found[1]}in{OR}{found[1]}ax" if found else name


def ready(*edits: Edit) -> Callable[[], Sequence[Edit]]:
    """For edits that cost nothing to work out."""
    return lambda: edits


def shape_of(type: Type) -> str:
    if type.numeric:
        return ("scalar", "vector", "matrix")[len(type.shape)]
    return "aggregate" if type.name else ""


def spelled(type: Type) -> str:
    return f"{type}{''.join(f'[{length}]' for length in type.lengths)}"


def declared(type: Type, name: str) -> str:
    return f"{type} {name} {''.join(f'[ {length} ]' for length in type.lengths)}"


def fields(program: Program, type: Type) -> list[Symbol]:
    return [s for s in program.members(type) if s.sort is Sort.VARIABLE and "static" not in s.qualifiers]


def leaves(program: Program, type: Type, path: str = "") -> list[tuple[str, Type]]:
    """Each scalar, by what follows the name of the whole. None at all if any part is not known."""

    def walk(type: Type, path: str) -> Iterator[tuple[str, Type]]:
        if type.lengths and all(type.lengths) and type.lengths[0] <= MOST_LEAVES:
            for index in range(type.lengths[0]):
                yield from walk(type.indexed(), f"{path} [ {index} ]")
        elif type.numeric:
            yield from (
                (path + "".join(f" [ {i} ]" for i in at), type.scalar) for at in np.ndindex(type.shape)
            )
        elif not type.lengths and (members := fields(program, type)):
            for member in members:
                yield from walk(program.declared_type(member), f"{path} . {member.name}")
        else:
            yield path, Type("")

    found = list(walk(type, path))
    return found if len(found) <= MOST_LEAVES and all(leaf.name for _, leaf in found) else []


def built(type: Type, parts: Sequence[str]) -> str:
    converted = " , ".join(f"( {type.name} ) ( {part} )" for part in parts)
    return f"{type} ( {converted} )" if type.shape else converted


def is_pure(program: Program, node: Node) -> bool:
    """Whether it may be evaluated twice."""
    writers = node.find(*WRITERS)
    return all(
        w.kind == "call_expression" and not program.callees(w) and "Counter" not in callee(w).text
        for w in writers
    )


def is_path(program: Program, node: Node) -> bool:
    return access_path(node)[-1].kind in ("identifier", "this") and is_pure(program, node)


def is_statement(node: Node) -> bool:
    return node.parent.kind == "expression_statement"


def storage_of(program: Program, node: Node) -> frozenset[str]:
    """Where the variable that an expression names lies, unless it is a plain local."""
    path = access_path(bare(node))
    variable, traits = program.symbols.meaning(path[-1]), set()
    members = (
        m
        for step in path[:-1]
        if step.kind == "field_expression"
        for m in fields(program, program.type_of(step["argument"]))
        if m.name == step["field"].text
    )
    if not variable:
        return frozenset()
    if "row_major" in next(members, variable).qualifiers:
        traits.add("row_major")
    kind = RESOURCES.get(program.declared_type(variable).name)
    if variable.declaration.enclosing("cbuffer") or kind == "ConstantBuffer":
        traits.add("cbuffer")
    elif kind and kind.typed:
        traits.add("typed")
    return frozenset(traits | variable.qualifiers & {"groupshared"})


def top_item(node: Node) -> Node:
    """The declaration at namespace scope that holds it."""
    scopes = ("translation_unit", "declaration_list")
    path = node, *node.ancestors()
    return next((each for each in path if each.parent.kind in scopes), path[-1])


def call_of_helper(node: Node, result: Type, parameters: Sequence[tuple[Type, str]], body: str) -> list[Edit]:
    """In place of the node. The parameters, each given as its type and its argument, are `p0`, `p1`, ..."""
    item = top_item(node)
    signature = " , ".join(declared(type, f"p{i}") for i, (type, _) in enumerate(parameters))
    alias = f"typedef {declared(result, '@_t')} ;" if result.lengths else ""
    helper = f"{alias} static {'@_t' if alias else result} @ ( {signature} ) {{ {body} }}"
    return [
        Edit(item.start, item.start, helper),
        node.becomes(f"@ ( {' , '.join(text for _, text in parameters)} )"),
    ]
