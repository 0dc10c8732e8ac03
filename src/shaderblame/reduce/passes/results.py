"""Make an intermediate value the only output, so that all the code after it can go."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

from shaderblame.hlsl.source.effects import OUTSIDE
from shaderblame.hlsl.source.symbols import Symbol
from shaderblame.hlsl.source.syntax import Node, wrapped
from shaderblame.hlsl.source.tokens import Edit, unused_name
from shaderblame.hlsl.types import Type
from shaderblame.model import Kind
from shaderblame.reduce.candidate import Candidate, Change, Deferred, place
from shaderblame.reduce.passes.values import Observer, computed, is_plain_load, is_storable, padded, storage

WORTH_SCREENING = 6
FEW_VALUES = 30
"""With so few left, each is tried as the output of a shader that does not compile."""


def output_stores(current: Candidate) -> list[Node]:
    return [
        statement
        for statement in current.program.root.find("expression_statement")
        if any(
            OUTSIDE in current.effects.direct_writes(node) and not current.program.callees(node)
            for node in statement.children
        )
        and "Barrier" not in statement.text
    ]


def own_element(current: Candidate, entry: Symbol, users: Sequence[Node]) -> tuple[str, list[Edit]]:
    """An index that differs between the threads of a group, and the edits that let its users see it."""
    if current.thread_count <= 1:
        return "0", []
    parameters, edits = current.program.parameters(entry), []
    index = next((p.name for p in parameters if p.declaration.text.lower().endswith("sv_groupindex")), None)
    if not index:
        index, start = unused_name(current.source, "index"), entry.declarator["parameters"].start + 1
        edits.append(Edit(start, start, f"uint {index} : SV_GroupIndex {',' if parameters else ''}"))
    if all(node in entry.declaration for node in users):
        return index, edits
    name, start = unused_name(current.source, "thread"), entry.declaration["body"].start + 1
    return name, [*edits, Edit(0, 0, f"static uint {name} ;"), Edit(start, start, f"{name} = {index} ;")]


def new_output(current: Candidate, element: Type, count: int) -> tuple[str, Change]:
    size = count * element.components * element.dtype(current.native_half).itemsize
    return current.new_buffer(Kind.RW_STRUCTURED, element, f"Result_{element}_", bytes(size))


def wrong_values(
    observer: Observer, current: Candidate, entry: Symbol, values: Sequence[tuple[Node, Type]]
) -> set[Node] | None:
    """The values that differ between the builds, found by one shader that stores them all. None if unsure."""
    threads, groups = max(current.thread_count, 1), defaultdict(list)
    for node, type in values:
        groups[storage(type)].append((node, type))
    index, edits = own_element(current, entry, [node for node, _ in values])
    extended, wrappers, stored_in = current, [], {}
    for stored, members in groups.items():
        name, change = new_output(extended, stored, threads * len(members))
        extended = extended.changed(replace(change, edits=()))
        edits += change.edits
        stored_in[name] = [node for node, _ in members]
        for number, (node, type) in enumerate(members):
            before, after = padded("@", type, stored).split("@")
            swizzle = ". xyz" if type != stored else ""
            wrappers.append(
                (node, f"( {name} [ {number * threads} + {index} ] = {before}", f"{after} ) {swizzle}")
            )
    if (wrong := observer.differences(extended.changed(Change(edits + wrapped(wrappers))), current)) is None:
        return None
    found = {nodes[element // threads] for name, nodes in stored_in.items() for element in wrong[name]}
    return found if any(map(len, wrong.values())) else None  # the stores may hide the fault


def as_only_output(current: Candidate, entry: Symbol, node: Node, type: Type) -> Change:
    statement, threads = node.statement or node, max(current.thread_count, 1)
    index, edits = own_element(current, entry, [node])
    stored = storage(type) if threads > 1 else type
    name, change = new_output(current, stored, threads)
    edits.append(
        Edit(statement.start, statement.start, f"{name} [ {index} ] = {padded(node.text, type, stored)} ;")
    )
    edits += (store.removed() for store in output_stores(current))
    if node in entry.declaration:
        edits += (
            later.removed() for later in entry.declaration["body"].children if later.start >= statement.start
        )
    return replace(change, edits=[*change.edits, *edits])


def discard_results(observer: Observer, current: Candidate) -> Iterator[Change]:
    """`Out[0] = f(x);` becomes `f(x);`. A front end that fails on an expression needs no use of its value."""
    stores = (statement.children[0] for statement in output_stores(current))
    if observer.fails_to_compile:
        yield Change(
            [node.becomes(node["right"].text) for node in stores if node.operator == "="], identity="discard"
        )


def store_intermediate_values(observer: Observer, current: Candidate) -> Iterator[Deferred]:
    """The innermost and earliest values come first, since they leave the least code."""
    if not (entry := current.entry) or not current.thread_count:
        return
    # A variable that never changes is no better than its initialiser.
    symbols = current.program.symbols
    changing = {symbols.meaning(place) for place in current.effects.places}
    values = [
        (node, type)
        for node, type in computed(current)
        if is_storable(type) and (node.kind != "identifier" or symbols.meaning(node) in changing)
    ]
    if observer.fails_to_compile:  # no run can say which value matters, and deletions remove later code too
        stores, are_few = output_stores(current), len(values) <= FEW_VALUES
        values = [
            (node, type)
            for node, type in values
            if (are_few or node.statement in stores) and not is_plain_load(current, node)
        ]

    @cache
    def promising() -> set[Node] | None:
        screens = len(values) >= WORTH_SCREENING and observer.wrong_elements(current)
        return wrong_values(observer, current, entry, values) if screens else None

    def store(node: Node, type: Type) -> Change | None:
        wrong = promising()
        return as_only_output(current, entry, node, type) if wrong is None or node in wrong else None

    for node, type in sorted(values, key=lambda pair: pair[0].end):
        yield Deferred(("store", place(node)), partial(store, node, type))
