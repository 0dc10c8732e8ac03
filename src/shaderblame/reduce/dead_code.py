"""Find the statements and declarations that cannot affect any output."""

from collections.abc import Collection
from dataclasses import dataclass, field

from shaderblame.hlsl.source.effects import OUTSIDE, WRITERS, Effects, Writes
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import LOOPS, Node

ITEM_SCOPES = ("translation_unit", "declaration_list")


@dataclass(eq=False, slots=True)
class Unit:
    """A statement or a declaration, apart from the units inside it."""

    node: Node
    parent: "Unit | None"
    mentions: set[Symbol] = field(default_factory=set)
    writes: Writes = field(default_factory=set)


def is_unit(node: Node) -> bool:
    if node.parent.kind in ITEM_SCOPES:
        return node.parent.parent.kind != "cbuffer"  # to drop a member is to change the layout
    if node.kind in ("function_definition", "template_declaration"):
        return node.parent.kind != "template_declaration" and not node.find("operator_name")
    if node.kind == "compound_statement" and node.parent.kind in ("function_definition", "switch_statement"):
        return False
    is_statement = node.kind.endswith("_statement") and node.kind != "case_statement"
    return is_statement or (node.kind == "declaration" and node.role != "initializer")


def dead_code(program: Program, entry: str, spared: Collection[str] = ()) -> list[Node]:
    """The outermost dead nodes. Those whose text is `spared` count as live."""
    effects, symbols = Effects(program), program.symbols
    unit_of = {program.root: Unit(program.root, None)}
    for node in list(program.root.walk())[1:]:
        unit = unit_of[node] = Unit(node, unit_of[node.parent]) if is_unit(node) else unit_of[node.parent]
        unit.mentions.update(symbols.meanings.get(node, ()))
        if node.kind in WRITERS:
            unit.writes |= effects.direct_writes(node)
    units = list(dict.fromkeys(unit_of.values()))
    live = {units[0]}
    needed: Writes = {OUTSIDE, *(s for s in symbols.all if s.is_output or s.is_member)}

    def keep(unit: Unit | None) -> None:
        pending = [unit]
        while pending:
            if (unit := pending.pop()) and unit not in live:
                live.add(unit)
                needed.update(unit.mentions)
                # A struct is needed for its name. That of a member may mean several structs' members.
                named = (s for s in unit.mentions if s.sort is not Sort.VARIABLE or not s.is_member)
                pending += unit.parent, *(unit_of[symbol.declaration] for symbol in named)

    def matters(unit: Unit) -> bool:
        node = unit.node
        if node.kind in ("break_statement", "continue_statement"):
            left = node.enclosing(*LOOPS, *["switch_statement"] * (node.kind == "break_statement"))
            return unit_of[left or program.root] in live
        if unit_of[node.enclosing("function_definition") or program.root] not in live:
            return False
        always = node.kind in ("return_statement", "using_declaration", "ERROR")
        return always or bool(unit.writes & needed) or node.text in spared

    if not (main := program.function(entry)):
        return []
    keep(unit_of[main.declaration])
    while found := [unit for unit in units if unit not in live and matters(unit)]:
        for unit in found:
            keep(unit)
    dead = (unit.node for unit in units if unit not in live and unit.parent in live)
    return [node for node in dead if node.removed().text != node.text and node.text != ";"]
