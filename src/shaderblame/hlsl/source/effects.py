"""Side effects: what expressions, statements and functions read and write.

Every answer errs on the side of an effect. A call of an unknown function may write all its arguments and
any resource.
"""

from collections.abc import Sequence
from itertools import combinations

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.source.program import Program, once_a_program
from shaderblame.hlsl.source.symbols import Sort, Symbol
from shaderblame.hlsl.source.syntax import Node, arguments, bare, callee, operands, receiver
from shaderblame.hlsl.types import RESOURCES, Struct, parts_of

WRITERS = ("assignment_expression", "update_expression", "call_expression", "discard_statement")
OPERATORS = ("binary_expression", "unary_expression", "subscript_expression", "cast_expression")
OUTSIDE = None
"""Stands for all state that is not a variable: resources, counters, barriers, discarded pixels."""
Writes = set[Symbol | None]


def access_path(node: Node) -> list[Node]:
    """An expression and the expressions that it is a part of: `a[i].x`, `a[i]`, `a`."""
    path = [bare(node)]
    while path[-1].kind in ("subscript_expression", "field_expression"):
        path.append(bare(path[-1]["argument"]))
    return path


def alternatives(target: Node) -> list[Node]:
    """A target, and the operands of any `?:` in it that it may stand for."""
    base = access_path(target)[-1]
    arms = [base["consequence"], base["alternative"]] if base.kind == "conditional_expression" else []
    return [target, *(inner for arm in arms for inner in alternatives(arm))]


class Effects:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.summaries: dict[Symbol, Writes] = {}
        self.named_by: dict[Symbol, set[Symbol]] = {}
        self.written_by: dict[Node, Writes] = {}
        self.has_operators = bool(program.root.find("operator_name", "operator_cast"))
        self.has_statuses = "CheckAccessFullyMapped" in program.source
        self.targets = {target for node in program.root.find(*WRITERS) for target in self.targets_of(node)}
        self.places = {step for target in self.targets for step in access_path(target)}
        """The expressions that are written to, in whole or in part, and so cannot be replaced by a value."""

    def targets_of(self, node: Node) -> list[Node]:
        """The expressions that one of the `WRITERS` assigns to."""
        if node.kind == "discard_statement":
            return []
        if node.kind != "call_expression":
            return alternatives(node.get("left") or node["argument"])
        given, owner, name = arguments(node), receiver(node), callee(node).text
        if not (functions := self.program.callees(node)):
            if self.program.is_constructor(node):
                return []
            written = intrinsics.written_arguments(name, len(given), owner is not None)
            if self.has_statuses and owner and name.startswith(("Sample", "Gather")):
                written.append(len(given) - 1)
            targets = [given[i] for i in written if 0 <= i < len(given)]
            if owner and self.program.type_of(owner).name not in RESOURCES and self.calls_unknown(node):
                targets.append(owner)
            return [target for target in targets if access_path(target)[-1].kind != "number_literal"]
        targets = []
        for function in functions:
            pairs = zip(self.program.parameters(function), given, strict=False)
            targets += [
                x for parameter, argument in pairs if parameter.is_output for x in alternatives(argument)
            ]
            if owner and any(symbol and symbol.is_member for symbol in self.summary(function)):
                targets.append(owner)
        return targets

    def calls_unknown(self, call: Node) -> bool:
        name = callee(call).text
        return not (
            intrinsics.only_computes(name, bool(receiver(call))) or intrinsics.WRITING.fullmatch(name)
        )

    def variable(self, target: Node) -> Symbol | None:
        """The variable that a target is a part of, or `OUTSIDE`."""
        path = access_path(target)
        if any(self.program.type_of(step).form == "resource" for step in path[1:]):
            return OUTSIDE
        return self.program.symbols.meaning(
            path[-2]["field"] if path[-1].kind == "this" and len(path) > 1 else path[-1]
        )

    def direct_writes(self, node: Node) -> Writes:
        """What one of the `WRITERS` writes itself, leaving out its operands."""
        if node in self.written_by:
            return self.written_by[node]
        writes: Writes = set()
        for target in self.targets_of(node):
            writes.add(self.variable(target))
            path = access_path(target)
            if not all(self.program.type_of(step).name for step in path[1:]) and "[" in target.text:
                writes.add(OUTSIDE)  # what is subscripted may be a resource
            if [step.kind for step in path] == ["this"]:
                writes.update(symbol for symbol in self.program.symbols.all if symbol.is_member)
        if node.kind == "discard_statement":
            writes.add(OUTSIDE)
        elif node.kind == "call_expression" and not self.program.is_constructor(node):
            name, owner, functions = callee(node).text, receiver(node), self.program.callees(node)
            for function in functions:
                is_objects = (s for s in self.summary(function) if s and s.is_member and not s.is_static)
                writes |= self.summary(function) - set(is_objects if owner else ())
            is_plain_atomic = name.startswith("Interlocked") and not owner
            if not (functions or is_plain_atomic or intrinsics.only_computes(name, bool(owner))):
                writes.add(OUTSIDE)
        self.written_by[node] = writes
        return writes

    def writes(self, node: Node) -> Writes:
        return {symbol for writer in node.find(*WRITERS) for symbol in self.direct_writes(writer)}

    def summary(self, function: Symbol) -> Writes:
        """What a call of a function writes, besides its `out` arguments."""
        if function not in self.summaries:
            self.summaries[function] = {OUTSIDE}  # overloads can look like recursion
            writes = self.writes(function.declaration)
            self.summaries[function] = {s for s in writes if not (s and s.function) or s.is_static}
        return self.summaries[function]

    def directly_named(self, node: Node) -> set[Symbol]:
        return {symbol for name in node.walk() for symbol in self.program.symbols.meanings.get(name, ())}

    def mentions(self, node: Node) -> set[Symbol]:
        """The symbols that it names, and those that the functions it calls name."""
        found = self.directly_named(node)
        pending = list(found)
        while pending:
            if (symbol := pending.pop()).sort is Sort.FUNCTION:
                if symbol not in self.named_by:
                    self.named_by[symbol] = self.directly_named(symbol.declaration)
                pending += self.named_by[symbol] - found
                found |= self.named_by[symbol]
        return found

    def reached(self, node: Node) -> list[Node]:
        """The node, and the definition of each function that it may call."""
        return [node, *(s.declaration for s in self.mentions(node) if s.sort is Sort.FUNCTION)]

    def reads(self, node: Node) -> Writes:
        """The state on which its outcome may depend."""
        found: Writes = {symbol for symbol in self.mentions(node) if symbol.sort is Sort.VARIABLE}
        if node.find("this"):
            found.update(symbol for symbol in self.program.symbols.all if symbol.is_member)
        if any(symbol and self.is_shared(symbol) for symbol in found) or self.is_convergent(node):
            found.add(OUTSIDE)
        return found

    def is_shared(self, variable: Symbol) -> bool:
        """Whether it may name memory that another thread or another variable can write."""
        types = parts_of(self.program.declared_type(variable))
        kinds = (RESOURCES.get(type.name) for type in types)
        is_unknown = not all(type.name for type in types)
        return is_unknown or "groupshared" in variable.qualifiers or any(k and k.writable for k in kinds)

    def is_convergent(self, node: Node) -> bool:
        """Whether it may run a wave operation, a derivative or a barrier."""
        calls = (call for part in self.reached(node) for call in part.find("call_expression"))
        is_named = any(intrinsics.CONVERGENT.fullmatch(callee(call).text) for call in calls)
        return is_named or self.may_call_operator(node)

    def may_call_operator(self, node: Node) -> bool:
        """Whether it may call an overloaded operator, whose effects are not followed."""
        if not self.has_operators:
            return False
        uses = (use for part in self.reached(node) for use in part.find(*OPERATORS))
        types = (self.program.type_of(operand) for use in uses for operand in operands(use))
        return any(not type.name or (isinstance(type, Struct) and not type.lengths) for type in types)

    def is_pure(self, node: Node) -> bool:
        """Whether it writes nothing, so that it may be evaluated twice."""
        return not self.writes(node) and not self.may_call_operator(node)

    def commute(self, first: Node, second: Node) -> bool:
        """Whether the two may be evaluated in either order."""
        if self.may_call_operator(first) or self.may_call_operator(second):
            return False
        for writer, other in ((first, second), (second, first)):
            if (written := self.writes(writer)) and written & (self.reads(other) | self.writes(other)):
                return False
        return True

    def are_independent(self, nodes: Sequence[Node]) -> bool:
        """Whether they may be evaluated in any order."""
        return all(self.commute(first, second) for first, second in combinations(nodes, 2))


@once_a_program
def effects_of(program: Program) -> Effects:
    return Effects(program)
