"""A shader, or a set that fails only together, with all that it is accused of."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from shaderblame.compilers.passes import plain_name
from shaderblame.compilers.signatures import crash_address
from shaderblame.ir.errors import NO_BODY
from shaderblame.model import Shader, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.model.porting import RefusalKind
from shaderblame.oracle.refusals import classify
from shaderblame.progress import track
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.location import FRONT_END, Location, breaks_verifier, fails_at
from shaderblame.triage.locate.stage import locate

RUN_LENGTH = 16
AGREEING = 2
"""Once so many permutations get one kind of undefined behaviour from one pass, the rest are taken to."""
NUMERIC_TYPE = re.compile(r"(?:bool|u?int|half|float|double)(?:\d\d_t)?(?:\d(?:x\d)?)?")
FIRST_WORD = re.compile(r"(the type|the intrinsic) (?:RW)?([A-Z][a-z]+)[A-Z\d]\w+")
ASIDE = re.compile(r" \((?:aka|vector of)[^)]*\)")


def clarity(failure: Failure) -> tuple[int, ...]:
    """Sorts first the failure that is easiest to study: repeatable, with wrong values, and small."""
    result = failure.result
    elements = sum(mismatch.elements for mismatch in result.mismatches)
    source = sum(len(shader.source) for shader in failure.shaders)
    return (
        not failure.device.is_reference,
        result.verdict is not Verdict.WRONG,
        source,
        len(result.shaders),
        elements,
    )


def signature_of(failure: Failure) -> str:
    """One miscompile shows as wrong values in one test, and as undefined behaviour in the next."""
    result = failure.result
    if result.verdict is Verdict.COMPILE_ERROR:
        kind, cause, _ = classify(result.detail, result.signature)
        is_missing = kind is RefusalKind.MISSING
        return feature_of(cause) if is_missing else without_types(cause, failure.shaders[0].source)
    is_told = FindingKind.of(result.verdict) is not FindingKind.MISCOMPILE or result.signature == NO_BODY
    return result.signature if is_told else ""


def feature_of(missing: str) -> str:
    """Names that start with one word, such as `Texture1D` and `RWTexture3D`, belong to one feature."""
    found = FIRST_WORD.fullmatch(missing)
    return f"{found[1]}s {found[2]}*" if found else missing


def without_types(signature: str, source: str) -> str:
    """One missing feature is refused in the same words for many types and variables."""

    def blank(quoted: re.Match[str]) -> str:
        name = re.escape(quoted[1])
        declarator = rf"\w(?<!return) +{name} *(?:\([^(){{}};]*\)\s*{{|[=;\[])"
        is_own = re.search(rf"\b(?:struct|class|enum) +{name}\b|{declarator}", source)
        return "_" if is_own or NUMERIC_TYPE.fullmatch(quoted[1]) else quoted[0]

    signature = re.sub(r"\b(?:in|de)crement\b", "increment or decrement", ASIDE.sub("", signature))
    return re.sub(r"'([^']*)'", blank, signature)


@dataclass(eq=False, slots=True)
class Culprit:
    failures: list[Failure]
    """The clearest first."""
    location: Location

    @property
    def clearest(self) -> Failure:
        return self.failures[0]

    @property
    def shaders(self) -> tuple[Shader, ...]:
        return self.clearest.shaders

    @property
    def name(self) -> str:
        return " + ".join(shader.name for shader in self.shaders)

    @property
    def kind(self) -> FindingKind:
        return FindingKind.of(self.clearest.result.verdict)

    @property
    def stage(self) -> str | None:
        return self.location.stage

    @property
    def plain_stage(self) -> str | None:
        return self.stage and plain_name(self.stage)

    @property
    def signature(self) -> str:
        return signature_of(self.clearest)

    @property
    def crash_address(self) -> str:
        result = self.clearest.result
        return crash_address(result.detail) if result.verdict is Verdict.COMPILER_CRASH else ""

    @property
    def says_where(self) -> bool:
        """Whether its message tells its cause from others. A bare signal or a hang does not."""
        is_bare = self.signature.startswith(("was ended by", "the compiler hangs"))
        is_told = not self.clearest.builds and (not is_bare or bool(self.crash_address))
        return is_told or self.signature == NO_BODY

    @property
    def is_noticed_late(self) -> bool:
        """What the verifier says of the front end's IR depends on how the faulty value is used."""
        return self.stage == FRONT_END and breaks_verifier(self.clearest)

    @property
    def symptom(self) -> Hashable:
        """Equal for any two that may have one cause."""
        return self.clearest.of_baseline, self.kind, self.plain_stage, self.is_noticed_late or self.signature

    @property
    def family(self) -> Hashable:
        """Permutations of one template that fail alike. A failed build is mostly known by its symptom."""
        sources = tuple(shader.source for shader in self.shaders)
        return self.symptom, self.signature, self.crash_address if self.says_where else sources

    @property
    def defines(self) -> frozenset[Hashable]:
        return frozenset(define for shader in self.shaders for define in shader.defines)

    @property
    def size(self) -> tuple[int, ...]:
        return clarity(self.clearest)


def distance(a: Culprit, b: Culprit) -> int:
    return len(a.defines ^ b.defines)


def locate_culprits(setup: Setup, failures: Iterable[Failure]) -> list[Culprit]:
    files: dict[Hashable, list[Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda a: (clarity(a), a.case.name, a.device.name)):
        kind = FindingKind.of(failure.result.verdict)
        files[failure.shaders, failure.of_baseline, failure.target, kind, signature_of(failure)].append(
            failure
        )

    # Failed builds with one signature have one stage, so one of them is enough. But any stage can break a
    # rule of the verifier, so there it takes one of each template.
    def subject(key: Hashable) -> Hashable:
        first = files[key][0]
        template = breaks_verifier(first) and first.shaders[0].source
        return (
            key if first.builds else (first.of_baseline, first.result.verdict, signature_of(first), template)
        )

    subjects = {subject(key): files[key][0] for key in reversed(files)}
    undefined: dict[Hashable, list[Location]] = {}
    templates = defaultdict(list)
    for key, failure in subjects.items():
        templates[failure.of_baseline, failure.shaders[0].source].append(key)
    runs = [keys[i : i + RUN_LENGTH] for keys in templates.values() for i in range(0, len(keys), RUN_LENGTH)]

    def locate_run(keys: list[Hashable]) -> list[tuple[Hashable, Location]]:
        """Permutations tend to go wrong in one place, so each search starts where the last one ended."""
        located, like = [], None
        for key in keys:
            failure, own = subjects[key], setup.against(subjects[key])
            earlier = undefined.setdefault((failure.shaders[0].source, failure.result.signature), [])
            is_repeat = len(earlier) >= AGREEING and len({place.stage for place in earlier}) == 1
            if is_repeat and not fails_at(own, failure, Location(FRONT_END, "")):
                located.append((key, earlier[0]))
                continue
            located.append((key, location := locate(own, failure, like)))
            like = location if location.runs else like
            earlier += [location] * bool(location.runs and failure.result.verdict is Verdict.UNDEFINED)
        return located

    located = (pair for _, pairs in setup.runner.map(locate_run, runs) for pair in pairs)
    locations = dict(track("Locating stages", located, len(subjects)))
    return [Culprit(files[key], locations[subject(key)]) for key in files]
