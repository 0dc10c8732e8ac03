"""Undefined behaviour in the shader, after which any value is allowed.

The draft says so of uninitialised variables (Conv.LVal, Expr.Post.Call) and of floats that do not fit an
integer (Conv.FPInt). Both compilers mark signed arithmetic `nsw` and float arithmetic `nnan ninf`, so LLVM's
Language Reference says so of overflow, division by zero, and infinities or NaNs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from shaderblame.compilers import Staged, fetched_clangs
from shaderblame.evidence import Build
from shaderblame.hlsl.intrinsics import OUTSIDE_DOMAIN
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import Node, arguments, callee, wrapped
from shaderblame.hlsl.source.tokens import Edit, edited
from shaderblame.hlsl.types import RESOURCES
from shaderblame.ir.reading import Open, Reading
from shaderblame.ir.semantics.values import Indeterminacy
from shaderblame.model import Fault, Verdict
from shaderblame.model.tests import Masks, common, union, without
from shaderblame.oracle.difference import Basis, Difference, Excuse, differ
from shaderblame.oracle.literal import with_shader
from shaderblame.oracle.probes import REPORT, REPORT_DECLARATION, with_report
from shaderblame.oracle.reasons.headings import LEFT_OPEN, OWN_FAULT
from shaderblame.oracle.reasons.rewriting import (
    NO_OVERFLOW,
    Rewrite,
    cured_without,
    first_deciding,
    reached_from,
)
from shaderblame.oracle.taming import INFINITY, with_finite_literals
from shaderblame.oracle.witnesses import passes

LEFT_OPEN_KINDS = (Open.NOT_FINITE, Open.BEYOND)
LIMITED_KINDS = frozenset({Open.ATOMICS, Open.DENORMAL})
"""These allow only some values, so they have reasons of their own."""
FOLDED_KINDS = set(Open) - LIMITED_KINDS - {Open.BEYOND, Open.DOMAIN}
"""What DXC may fold away at compile time. A probe finds calls outside their domains."""
JUNK = ("77", "0", "-3")
WITHIN = f"""{REPORT_DECLARATION}
template<typename T> T ProbeWithin(T x, uint length, uint site) {{
    if ((uint)x < length) return x;
    {REPORT}.Store(4 * site, 1);
    return 0;
}}
"""


def excuse_for(difference: Difference, cause: Indeterminacy, masks: Masks | None) -> Excuse:
    heading = LEFT_OPEN if cause.kind in LEFT_OPEN_KINDS else OWN_FAULT
    line = difference.tokens.source_line(cause.line)
    return Excuse(f"{heading}: {cause.kind}", masks, line, Basis.UNDEFINED)


def undefined_only(difference: Difference) -> Reading:
    """The strict reading, without the results that have only a few allowed values."""
    reading, seen = difference.strict, difference.as_written
    if seen and not any(kind in LIMITED_KINDS for kind, _ in seen.raised):
        return reading  # it has been run already
    return replace(reading, open=reading.open - LIMITED_KINDS)


def open_results(difference: Difference) -> Iterator[Excuse]:
    """Races, overflows and the like, as far as they reach in DXC's unoptimised build."""
    if literal := difference.literal:
        found = list(literal.reach(undefined_only(difference)))
        if found and not is_dxcs_own(difference):
            for cause, masks in found:
                if cause.kind == Open.NOT_FINITE and (harmless := beyond_infinities(difference)):
                    masks = without(difference.wrong if masks is None else masks, harmless)
                yield excuse_for(difference, cause, masks)


def beyond_infinities(difference: Difference) -> Masks:
    """For a prebuilt binary, the bytes whose difference no infinity can explain.

    Many shaders start a maximum at -infinity or -FLT_MAX. Other compilers are tried again with an ordinary
    number there. A binary cannot be, so it has no excuse where that number leaves DXC's outputs as they
    were. If an infinity of the source is gone from the binary, the optimiser has relied on there being
    none. Then a Clang at hand must also show that to do so does no harm here.
    """
    ours, theirs, expected = difference.accused_subject, difference.trusted_subject, difference.expected
    if difference.accused.compiler.from_source or not (ours and theirs):
        return {}
    tame = replace(theirs, test=with_finite_literals(theirs.test))
    if tame.test == theirs.test or not (outputs := tame.outputs(difference.strict)):
        return {}
    harmless = difference.spread.agreeing(outputs, expected)
    for cause, masks in tame.reach(difference.strict):
        if cause.kind == Open.NOT_FINITE:
            harmless = {} if masks is None else without(harmless, masks)
    is_kept = any(
        kind is Open.NOT_FINITE for seen in ours.inspect(difference.strict) for kind, _ in seen.raised
    )
    if is_kept or not INFINITY.search(difference.shader.source):
        return harmless
    for clang in fetched_clangs()[-1:]:
        if outputs := difference.table[Build(clang, difference.accused.device)].outputs:
            return common(harmless, difference.spread.near(expected, outputs))
    return {}


def is_dxcs_own(difference: Difference) -> bool:
    """Whether DXC has made the undefined value up: a Clang passes the test, and its front end finds none."""
    oracle, test = difference.oracle, difference.test
    if not (oracle.dxc and oracle.reference and test.checks):
        return False
    for build in (difference.trusted, difference.accused):
        if isinstance(witness := build.compiler, Staged) and passes(oracle, test, build):
            subject = difference.subject(test, witness.after_front_end(difference.target))
            seen = subject.finished(difference.strict) if subject else None
            is_clean = seen and not (seen.raised or seen.undefined or seen.branched_on)
            return bool(is_clean) and not passes(oracle, test, Build(oracle.dxc, oracle.reference))
    return False


def open_results_of_constants(difference: Difference) -> Iterator[Excuse]:
    """Undefined arithmetic on constants, which DXC folds away and the accused's front end does not."""
    seen, reading = difference.as_written, difference.strict
    kinds = reading.open - LIMITED_KINDS - ({Open.NOT_FINITE} if difference.wants_ieee else set())
    # Where DXC made the same check and found nothing, the accused compiler has got an operand wrong.
    reading = replace(reading, open=kinds, exempt=frozenset(seen.checked - seen.raised if seen else ()))
    for cause, masks in difference.front_end.reach(reading) if difference.front_end else ():
        if cause.kind in FOLDED_KINDS:
            yield excuse_for(difference, cause, masks)


def unused_overflow(difference: Difference) -> Iterator[Excuse]:
    """An optimiser may rely on a sum not overflowing, though the sum does not reach the wrong element."""
    for seen in difference.front_end.inspect(difference.strict) if difference.front_end else ():
        if lines := sorted(line for kind, line in seen.raised if kind is Open.OVERFLOW):
            cured = cured_without(difference, NO_OVERFLOW) or {}
            yield Excuse(f"{OWN_FAULT}: {Open.OVERFLOW}", cured, difference.tokens.source_line(lines[0]))


def initialisers(program: Program, number: str) -> Iterator[Rewrite]:
    """Edits that give this value to each local and `out` parameter that starts with none."""
    for variable in program.symbols.sorted(Sort.VARIABLE):
        type, start = program.declared_type(variable), variable.identifier.start
        if not variable.function or variable.value or type.name in RESOURCES or 0 in type.lengths:
            continue
        # An alias brings its own lengths.
        lengths = program.source[variable.identifier.end : variable.declarator.end]
        value = f"( {variable.declaration['type'].text} {lengths} ) {number}"
        if variable.is_parameter and "out" in variable.qualifiers and "in" not in variable.qualifiers:
            body = variable.function["body"].start + 1
            yield Rewrite(start, [Edit(body, body, f"{variable.name} = {value} ;")])
        elif not (variable.is_parameter or variable.is_member or "static" in variable.qualifiers):
            yield Rewrite(start, [Edit(variable.declarator.end, variable.declarator.end, f"= {value}")])


def cured_by(difference: Difference, edits: Sequence[Edit]) -> Masks:
    """The wrong bytes that the accused compiler gets right in the edited source."""
    test = with_shader(difference.expanded, edited(difference.parsed.program.source, edits))
    try:
        left = differ(difference.oracle, test, difference.accused, difference.trusted, difference.expected)
    except Fault:
        return {}
    if left:
        return without(difference.wrong, left.wrong) if left.actual else {}
    return difference.wrong or difference.spread.agreeing(difference.expected, difference.expected)


def uninitialised_variables(difference: Difference) -> Iterator[Excuse]:
    """DXC folds such a read away even at -Od, so each variable is given several starting values."""
    program, reason = difference.parsed.program, f"{OWN_FAULT}: a variable is read before it is written"
    fillings = [list(initialisers(program, number)) for number in JUNK]
    if not fillings[0]:
        return

    def moved(edits: list[Edit]) -> Masks:
        places = {edit[:2] for edit in edits}
        versions = (
            [e for rewrite in filling for e in rewrite.edits if e[:2] in places] for filling in fillings
        )
        first, *others = (
            difference.outputs_of(difference.by_dxc(v, difference.literal_flags)) for v in versions
        )
        changed = union(*(difference.moved(first, other) for other in others))
        return common(changed, difference.wrong) if difference.actual else changed

    # Clang may exploit a read whose value changes nothing.
    cured = partial(cured_by, difference)
    everything = [edit for rewrite in fillings[0] for edit in rewrite.edits]
    for decides in (moved, cured) if difference.verdict is not Verdict.WRONG else (moved,):
        if decided := decides(everything):
            yield Excuse(
                reason, decided, partial(first_deciding, difference, fillings[0], decides), Basis.UNDEFINED
            )


def indices(program: Program) -> Iterator[tuple[Node, int]]:
    """The indices into arrays, vectors and matrices that may be out of range, each with its bound."""
    for node in program.root.find("subscript_expression"):
        type = program.type_of(node["argument"])
        if node.statement and (length := next(iter(type.lengths or type.shape), 0)):
            for index in node["indices"].children:
                number = program.constant(index)
                if not program.type_of(index).shape and (number is None or not 0 <= number < length):
                    yield index, length


def reporting(
    difference: Difference, nodes: Sequence[Node], wrappers: Sequence[tuple[Node, str, str]]
) -> list[Node]:
    """The nodes whose probes fire in DXC's build. The probe of the Nth node writes word N of the report."""
    if not (nodes and (subject := difference.by_dxc(wrapped(wrappers), difference.literal_flags, WITHIN))):
        return []
    outputs = difference.outputs_of(replace(subject, test=with_report(subject.test, bytes(4 * len(nodes)))))
    return [node for node, flag in zip(nodes, outputs[REPORT][::4] if outputs else b"", strict=False) if flag]


def indices_out_of_range(difference: Difference) -> Iterator[Excuse]:
    """DXC folds an index that it can work out, and then nothing in its build is out of range."""
    found = list(indices(difference.parsed.program))
    wrappers = [
        (node, "ProbeWithin (", f", {length} , {site} )") for site, (node, length) in enumerate(found)
    ]
    if beyond := reporting(difference, [node for node, _ in found], wrappers):
        reason, line = f"{OWN_FAULT}: an index out of range", difference.tokens.line_at(beyond[0].start)
        yield from reached_from(difference, reason, [node.parent.parent for node in beyond])
        if difference.verdict is not Verdict.WRONG:
            yield Excuse(reason, None, line, Basis.UNDEFINED)
        # An optimiser may rely on an index being in range, though nothing uses the element.
        within = [
            (node, "min ( ( uint ) (", f") , {length - 1}u )") for node, length in found if node in beyond
        ]
        yield Excuse(reason, cured_by(difference, wrapped(within)), line)


def intrinsics_outside_domain(difference: Difference) -> Iterator[Excuse]:
    """DXC folds a call with constants, and the accused's front end may have got the arguments wrong."""
    program = difference.parsed.program
    calls = [
        call
        for call in program.root.find("call_expression")
        if program.is_intrinsic(call)
        and len(arguments(call)) == OUTSIDE_DOMAIN.get(callee(call).text, (-1,))[0]
        and call.statement
        and not any(difference.parsed.effects.writes(argument) for argument in arguments(call))
    ]

    def probe(site: int, call: Node) -> tuple[Node, str, str]:
        condition = OUTSIDE_DOMAIN[callee(call).text][1].format(*(f"( {x.text} )" for x in arguments(call)))
        return call, f"( ProbeWithin ( ( uint ) any ( {condition} ) , 1 , {site} ) ,", ")"

    outside = reporting(difference, calls, [probe(*each) for each in enumerate(calls)])
    yield from reached_from(difference, f"{OWN_FAULT}: {Open.DOMAIN}", outside)


def unused_quotients(difference: Difference) -> Iterator[Excuse]:
    """An optimiser may rely on a divisor not being zero, though nothing uses the result."""
    program, seen = difference.parsed.program, difference.as_written
    if not seen:
        return
    lines = sorted(line for kind, line in seen.raised if kind is Open.DIVISION)
    if lines and Open.DIVISION in difference.signature and not difference.accused.compiler.from_source:
        yield Excuse(
            f"{OWN_FAULT}: {Open.DIVISION}", None, difference.tokens.source_line(lines[0]), Basis.UNDEFINED
        )
    divisions = (n for n in program.expressions if n.operator.removesuffix("=") in ("/", "%") and lines)
    divisors = [
        (n["right"], program.type_of(n["right"])) for n in divisions if not program.type_of(n).floating
    ]
    guarded = [
        node.becomes(f"( ( {node.text} ) + ( {type} ) ! ( {node.text} ) )")
        for node, type in divisors
        if type.numeric and not type.literal and not difference.parsed.effects.writes(node)
    ]
    if guarded and (decided := cured_by(difference, guarded)):
        yield Excuse(f"{OWN_FAULT}: {Open.DIVISION}", decided, difference.tokens.source_line(lines[0]))
