"""Removes what cannot affect a buffer.

It saves time, and it decides what counts as used: the unused elements of a wide load race with nothing, and
an unused resource takes no implicit register.
"""

from collections import defaultdict

from shaderblame.ir.program import Block, Op, Register, Scope
from shaderblame.ir.translate.builder import Builder


def remove_dead_code(builder: Builder, blocks: list[Block]) -> None:
    sources: dict[Register, list[Register]] = defaultdict(list)
    """What each register needs. A local variable's contents go by its negated region number."""
    wanted: list[Register] = []
    locals_ = [-number for number, variable in builder.variables.items() if variable.scope is Scope.THREAD]

    def contents(region: Register) -> list[Register]:
        known = builder.known(region)
        return locals_ if known is None else [-int(known)] if _is_local(builder, int(known)) else []

    def is_needed_anyway(op: Op) -> bool:
        if op.writes is None:
            return op.essential
        # A store that may be out of range stays, to be checked.
        return any(builder.known(register) is None for register in op.inputs[:2]) or not contents(op.writes)

    for block in blocks:
        for op in block.ops:
            sources[op.output] += op.inputs
            if op.reads is not None:
                sources[op.output] += contents(op.reads)
            if is_needed_anyway(op):
                wanted.append(op.output)
            elif op.writes is not None:
                sources[contents(op.writes)[0]].append(op.output)
        if block.selector is not None:
            wanted.append(block.selector)
        for edge in block.edges:
            for parameter, argument in zip(edge.target.parameters, edge.arguments, strict=True):
                sources[parameter].append(argument)

    live: set[Register] = set()
    while wanted:
        if (register := wanted.pop()) not in live:
            live.add(register)
            wanted += sources.get(register, ())

    for block in blocks:
        block.ops = [op for op in block.ops if op.output in live]
        for edge in block.edges:
            pairs = zip(edge.target.parameters, edge.arguments, strict=True)
            edge.arguments = tuple(argument for parameter, argument in pairs if parameter in live)
    for block in blocks:
        block.parameters = tuple(parameter for parameter in block.parameters if parameter in live)


def _is_local(builder: Builder, region: int) -> bool:
    return region in builder.variables and builder.variables[region].scope is Scope.THREAD
