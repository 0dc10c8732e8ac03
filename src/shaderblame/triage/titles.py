"""The title of a finding: the trigger, the effect and what else the bug needs, each from an experiment."""

import os
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from shaderblame.compilers.shader_flags import wrong_flag
from shaderblame.compilers.signatures import OVERLOAD, VERIFIER, first_error
from shaderblame.compilers.vendors import Vendor
from shaderblame.formats.markdown import code
from shaderblame.model import Result, Target, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.model.resources import SIGNATURE_FIELDS
from shaderblame.triage.locate.complaints import ABOUT_OPCODE
from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.location import BACK_END, FRONT_END, OPTIMISER, OUT_OF_MEMORY, Location
from shaderblame.triage.locate.source import Place
from shaderblame.triage.locate.stage import BITCODE_WRITER
from shaderblame.wording import count, join

FAMILIES_IN_TITLE = 3
LONGEST, SHORTEST_QUOTATION = 160, 75
SIXTEEN_BITS = "-enable-16bit-types"
"""Any bug in a 16-bit type needs it, so a title does not say so."""
ANY_SHADER = "a shader"
UNKNOWN = ("", ANY_SHADER)
PARTS: dict[str | None, str] = {
    FRONT_END: "The front end",
    OPTIMISER: "The optimiser",
    BACK_END: "The back end",
}
FORMATS = {Target.DXIL: "DXIL", Target.SPIRV: "SPIR-V"}
HEADLINES = {
    FindingKind.MISCOMPILE: "Miscompilation of",
    FindingKind.DISAGREEMENT: "A disagreement between the compilers on",
    FindingKind.COMPILER_CRASH: "A compiler crash on",
    FindingKind.INVALID: "Invalid output for",
    FindingKind.DEVICE_ERROR: "A device error in",
    FindingKind.TIMEOUT: "A hang on",
    FindingKind.COMPILE_ERROR: "A compile error in",
}
INCIDENTAL = re.compile(
    r" \((?:aka|vector of)[^)]*\)| \[(?:with |-W).*|; did you mean.*|^error in backend: "
    r"| <id>(?: '[^']*')?|<unknown>:0:0: |in function \S+ .*?\): |\(in function.*|: +%.*|[.!]$"
)
"""The parts of a compiler's message that a title does without."""
ACCESS = re.compile(r"(?:load|store)(?: (?:i\d+|half|float|double)\b)?")
CRASH_MESSAGE = re.compile(r"(?m)Assertion(?: failed:)? .+|(?:error|ERROR): (?!.*clang frontend command).+")


def family_pattern(names: Sequence[str]) -> str:
    """The names' common start, cut where a word ends: `CumulativeOperation.*`."""
    if len(names) == 1:
        return names[0]
    start = os.path.commonprefix(names)  # noqa: RUF071
    while (
        start and any(re.match("[a-z0-9]", name[len(start) :]) for name in names) and not start.endswith("_")
    ):
        start = start[:-1]
    return start.rstrip("_.") + ".*"


def title(kind: FindingKind, families: Sequence[Sequence[str]], tests: Sequence[str]) -> str:
    """A title from the names of shaders, for a finding whose trigger is not known."""
    patterns = list(dict.fromkeys(code(family_pattern(names)) for names in families))
    nameless = code(".*") in patterns
    shaders = {name for names in families for name in names}
    if len(shaders) == 1:
        subject = f"the {patterns[0]} shader"
    elif nameless or len(patterns) > FAMILIES_IN_TITLE:
        subject = f"{len(shaders)} shaders"
    else:
        subject = f"{join(patterns)} shaders"
    noun = "operator test failure" if all("::" in test for test in tests) else "test failure"
    return f"[HLSL] {HEADLINES[kind]} {subject} directly causes {count(len(tests), noun)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def uncapitalised(text: str) -> str:
    return text[:1].lower() + text[1:]


@dataclass(frozen=True, slots=True)
class Facts:
    """What the experiments on one shader have shown."""

    kind: FindingKind
    result: Result
    target: Target
    location: Location
    place: Place
    vendors: tuple[Vendor, Vendor]
    """Of the failing build, and of the one that it was compared with."""
    cure: str = ""
    """The construct without which the shader passes."""
    is_cure_elsewhere: bool = False
    """Whether that construct is on another line than the one that goes wrong, as a type's definition is."""
    origin: str = ""
    """The pass that makes the instruction which the back end mishandles."""
    flags: Sequence[str] = ()
    """The options and pragmas without which it passes."""
    own_names: frozenset[str] = frozenset()
    """The names that the shader declares, which mean nothing to a reader of the title."""
    is_reduced: bool = False
    calls: Sequence[str] = ()
    """The intrinsics that the reproducer needs."""
    only_on_driver: bool = False
    """Whether the same binary passes where no driver runs it."""
    promise: str = ""
    """What the guilty pass relies on in the front end's IR, such as its alignments."""

    @property
    def trigger(self) -> str:
        """Where the compiler itself points at the code, that says more than a rewrite that avoids it."""
        place, cure = self.place, uncapitalised(self.cure)
        if place.trigger and not self.message_names_trigger:
            return place.trigger
        if place.trigger and self.origin:
            return f"the output of {code(self.origin)}"
        if (held := self.location.cast_from) and (
            access := ACCESS.match(Instruction(place.instruction).shape)
        ):
            return f"{code(access[0])} through a pointer to {'a struct' if held == 'struct' else code(held)}"
        is_pointed_at = self.location.is_pass or place.action or self.result.form is None
        prefers_place = is_pointed_at or self.condition or place.construct.startswith(cure)
        if not (words := (prefers_place and place.construct) or cure):
            return join(map(code, self.calls)) if self.calls else ANY_SHADER if self.is_reduced else ""
        # Reduction would have moved the code out of any context that the bug does not need.
        is_news = place.context and place.context.split()[-1] != words.split()[-1]
        return f"{words} {place.context}" if self.is_reduced and is_news and not place.action else words

    @property
    def condition(self) -> str:
        """What wrong code needs besides the line that goes wrong."""
        cure, construct = uncapitalised(self.cure), self.place.construct
        # A thing can be a condition, as in "a derived struct". An action is itself the trigger.
        is_further = self.is_cure_elsewhere and construct and cure not in construct and re.match("an? ", cure)
        return (
            cure if is_further and self.kind is FindingKind.MISCOMPILE and not self.location.is_pass else ""
        )

    @property
    def message_names_trigger(self) -> bool:
        callee = Instruction(self.place.instruction).callee
        return bool(callee) and callee in first_error(self.result.detail) and self.result.form is None

    @property
    def part(self) -> str:
        stage = self.location.stage
        return code(str(stage)) if self.location.is_pass else PARTS.get(stage, self.vendors[0].name)

    def title(self) -> str:
        """Empty where no experiment has shown what the bug is."""
        sentence, message = self.sentence()
        if not sentence:
            return ""
        if flags := [flag for flag in self.flags if flag != SIXTEEN_BITS]:
            start, colon, effect = sentence.partition(": ")
            sentence = f"{start} with {join(map(code, flags))}{colon}{effect}"
        if message := self.without_names(INCIDENTAL.sub("", OVERLOAD.sub(r"\1", message))):
            room = max(LONGEST - len(sentence), SHORTEST_QUOTATION)
            shortened = textwrap.shorten(message, room, placeholder=" ...", break_on_hyphens=False)
            sentence += f": {code(shortened)}" if shortened != "..." else ""
        is_own = self.vendors[0].is_reference and self.kind is not FindingKind.DISAGREEMENT
        return f"[{self.vendors[0].name if is_own else 'HLSL'}] {capitalised(sentence)}"

    def without_names(self, message: str) -> str:
        """`no matching function for call to 'f19'` ends at `call`. The names of types stay."""
        quoted = re.compile(r"(?: to| for| of)? '([a-z]\w*)'")
        return quoted.sub(lambda found: "" if found[1] in self.own_names else found[0], message)

    def sentence(self) -> tuple[str, str]:
        """The title's own words, and the message that it quotes."""
        trigger, result = self.trigger, self.result
        on = f" on {trigger}" if trigger else ""
        ours, theirs = (vendor.name for vendor in self.vendors)
        vendors = f"{ours} and {theirs}" if ours != theirs else f"Two builds of {ours}"
        match self.kind:
            case FindingKind.MISCOMPILE:
                return self.of_wrong_code(), ""
            case FindingKind.DISAGREEMENT if self.only_on_driver:
                return f"{ours}'s code for {trigger or ANY_SHADER} fails only on {code(result.device)}", ""
            case FindingKind.DISAGREEMENT if self.signature_field:
                return f"{vendors} disagree on the {self.signature_field}", ""
            case FindingKind.DISAGREEMENT:
                return trigger and f"{vendors} disagree{on}", ""
            case FindingKind.INVALID:
                return self.of_invalid_output()
            case FindingKind.COMPILE_ERROR:
                part = self.part if self.location.is_pass else self.vendors[0].name
                return f"{part} rejects {trigger if trigger not in UNKNOWN else 'valid code'}", first_error(
                    result.detail
                )
            case FindingKind.TIMEOUT if not result.form:  # only a small shader shows that it never would
                return f"{self.part} {'hangs' if self.is_reduced else 'exceeds the time limit'}{on}", ""
            case FindingKind.COMPILER_CRASH if self.location.complaint or self.location.undefined:
                return self.of_invalid_output()
            case FindingKind.COMPILER_CRASH if result.signature == OUT_OF_MEMORY:
                return f"{self.part} runs out of memory{on}", ""
            case FindingKind.COMPILER_CRASH:
                found = CRASH_MESSAGE.search(result.detail)
                message = re.sub(r"^\w+: (?:error in backend: )?", "", found[0]) if found else ""
                is_error = found and "Stack dump" not in result.detail and self.location.in_back_end
                verb = "fails" if is_error else "crashes"
                if trigger in UNKNOWN:
                    return f"{self.part} {verb}", message or result.signature
                return f"{self.part} {verb}{on}", message
        return trigger and f"{HEADLINES[self.kind]} {trigger}", ""

    def of_invalid_output(self) -> tuple[str, str]:
        location, result, trigger = self.location, self.result, self.trigger
        subject = f" for {trigger}" if trigger not in UNKNOWN else ""
        if location.complaint:
            return f"{self.part} makes invalid IR{subject}: {location.complaint}", ""
        if result.signature.startswith(VERIFIER):
            return f"{self.part} makes invalid IR{subject}", result.detail.strip().partition("\n")[0]
        message, output = first_error(result.detail), FORMATS[self.target]
        if location.undefined:
            return f"{self.part} makes invalid code{subject}: {location.undefined}", ""
        if (flag := wrong_flag(result.detail)) and flag in result.signature:
            return f"{self.part} {flag}", message
        if location.stage == BITCODE_WRITER:
            return f"{self.part} writes unreadable bitcode{subject}", message
        if not location.is_left_by_back_end:
            return f"{self.part} makes invalid {output}{subject}", message
        is_named = self.place.trigger or location.cast_from
        if not is_named and (location.is_pass or ABOUT_OPCODE.search(message)):
            trigger = f"the {code(location.operation.split()[0])}{subject}"
        origin = f", which {self.part} makes" if location.is_pass else ""
        return f"The back end does not legalise {trigger or 'its input'}{origin}", message

    @property
    def signature_field(self) -> str:
        """Such as "interpolation mode for the input `TEXCOORD1`", if the builds' signatures differ."""
        for mismatch in self.result.mismatches:
            if found := re.match(r"signature[._](\w+)", mismatch.buffer):
                pairs = enumerate(zip(mismatch.expected, mismatch.actual, strict=False), mismatch.first)
                word = next((i for i, (expected, actual) in pairs if expected != actual), 0)
                is_output, field = divmod(word, len(SIGNATURE_FIELDS))
                return (
                    f"{SIGNATURE_FIELDS[field]} for the {'output' if is_output else 'input'} {code(found[1])}"
                )
        return ""

    def of_wrong_code(self) -> str:
        trigger, result = self.trigger, self.result
        if self.place.action and trigger:
            return f"{self.part} {self.place.action.format(trigger)}"
        if self.signature_field:
            return f"The signature has the wrong {self.signature_field}"
        if not trigger:
            return ""
        values = (pair for m in result.mismatches for pair in zip(m.expected, m.actual, strict=False))
        expected, actual = next((pair for pair in values if pair[0] != pair[1]), ("", ""))
        if result.verdict is Verdict.UNDEFINED:
            effect = f"undefined behaviour ({result.signature})"
        else:
            effect = f"{actual} instead of {expected}" if expected and self.is_reduced else "a wrong value"
        if self.promise:
            sentence = f"{trigger} gives {effect} once {self.part} relies on the front end's {self.promise}"
        elif self.location.is_pass or self.location.stage in (OPTIMISER, BACK_END):
            sentence = f"{uncapitalised(self.part)} miscompiles {trigger}, giving {effect}"
        else:
            sentence = f"{trigger} gives {effect}"
        return f"Given {self.condition}, {sentence}" if self.condition else sentence
