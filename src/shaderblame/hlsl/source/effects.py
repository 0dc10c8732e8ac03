"""What expressions and functions write."""

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node, arguments, bare, callee, receiver
from shaderblame.hlsl.types import RESOURCES

WRITERS = ("assignment_expression", "update_expression", "call_expression")
OUTSIDE = None
"""Stands for resources, barriers, and whatever else is no variable."""
Writes = set[Symbol | None]


def access_path(node: Node) -> list[Node]:
    """`a[i].x`, `a[i]`, `a`."""
    path = [bare(node)]
    while path[-1].kind in ("subscript_expression", "field_expression"):
        path.append(bare(path[-1]["argument"]))
    return path


class Effects:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.summaries: dict[Symbol, Writes] = {}
        self.targets = {target for node in program.root.find(*WRITERS) for target in self.targets_of(node)}
        self.places = {step for target in self.targets for step in access_path(target)}
        """The expressions that are written to, which no value can replace."""

    def targets_of(self, node: Node) -> list[Node]:
        if node.kind != "call_expression":
            return [node.get("left") or node["argument"]]
        given, owner, name = arguments(node), receiver(node), callee(node).text
        if not (functions := self.program.callees(node)):
            written = intrinsics.written_arguments(name, len(given), owner is not None)
            return [given[i] for i in written if i < len(given)]
        targets = []
        for function in functions:
            pairs = zip(self.program.parameters(function), given, strict=False)
            targets += [argument for parameter, argument in pairs if parameter.is_output]
            if owner and any(symbol and symbol.is_member for symbol in self.summary(function)):
                targets.append(owner)
        return targets

    def variable(self, target: Node) -> Symbol | None:
        path = access_path(target)
        if any(self.program.type_of(step).name in RESOURCES for step in path[1:]):
            return OUTSIDE
        return self.program.symbols.meaning(
            path[-2]["field"] if path[-1].kind == "this" and path[1:] else path[-1]
        )

    def direct_writes(self, node: Node) -> Writes:
        """By one of the `WRITERS` itself, leaving out its operands."""
        writes = {self.variable(target) for target in self.targets_of(node)}
        if node.kind == "call_expression":
            name, owner, functions = callee(node).text, receiver(node), self.program.callees(node)
            for function in functions:
                writes |= {s for s in self.summary(function) if not (owner and s and s.is_member)}
            if not functions and (
                intrinsics.SIDE_EFFECT.fullmatch(name) or (owner and "Interlocked" in name)
            ):
                writes.add(OUTSIDE)
        return writes

    def writes(self, node: Node) -> Writes:
        return {symbol for writer in node.find(*WRITERS) for symbol in self.direct_writes(writer)}

    def summary(self, function: Symbol) -> Writes:
        """What a call writes, beside its `out` arguments."""
        if function not in self.summaries:
            self.summaries[function] = {OUTSIDE}  # overloads can look like recursion
            writes = self.writes(function.declaration)
            self.summaries[function] = {
                s for s in writes if not (s and s.function) or "static" in s.qualifiers
            }
        return self.summaries[function]

    def mentions(self, node: Node) -> set[Symbol]:
        """What it names, and what the functions that it calls name."""
        found: set[Symbol] = set()
        pending = [node]
        while pending:
            named = {s for name in pending.pop().walk() for s in self.program.symbols.meanings.get(name, ())}
            pending += (symbol.declaration for symbol in named - found if symbol.sort is Sort.FUNCTION)
            found |= named
        return found
