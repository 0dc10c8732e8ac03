"""A shader, or a set that fails only together, with all that it is accused of."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from shaderblame.model import Shader, Verdict
from shaderblame.model.findings import FindingKind
from shaderblame.progress import track
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate import Location, locate

RUN_LENGTH = 16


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
    return "" if FindingKind.of(result.verdict) is FindingKind.MISCOMPILE else result.signature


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
    def signature(self) -> str:
        return signature_of(self.clearest)

    @property
    def template(self) -> Hashable:
        return tuple(shader.source for shader in self.shaders) if self.clearest.builds else None

    @property
    def defines(self) -> frozenset[Hashable]:
        return frozenset(define for shader in self.shaders for define in shader.defines)

    @property
    def size(self) -> tuple[int, ...]:
        return clarity(self.clearest)


def locate_culprits(setup: Setup, failures: Iterable[Failure]) -> list[Culprit]:
    files: dict[Hashable, list[Failure]] = defaultdict(list)
    for failure in sorted(failures, key=lambda a: (clarity(a), a.case.name, a.device.name)):
        kind = FindingKind.of(failure.result.verdict)
        files[failure.names, failure.target, kind, signature_of(failure)].append(failure)

    # Failed builds with one signature have one stage, so one of them is enough.
    def subject(key: Hashable) -> Hashable:
        first = files[key][0]
        return key if first.builds else (first.result.verdict, first.result.signature)

    subjects = {subject(key): files[key][0] for key in reversed(files)}
    templates = defaultdict(list)
    for key, failure in subjects.items():
        templates[failure.shaders[0].source].append(key)
    runs = [keys[i : i + RUN_LENGTH] for keys in templates.values() for i in range(0, len(keys), RUN_LENGTH)]

    def locate_run(keys: list[Hashable]) -> list[tuple[Hashable, Location]]:
        """Permutations tend to go wrong in one place, so each search starts where the last one ended."""
        located, like = [], None
        for key in keys:
            located.append((key, location := locate(setup, subjects[key], like)))
            like = location if location.runs else like
        return located

    located = (pair for _, pairs in setup.runner.map(locate_run, runs) for pair in pairs)
    locations = dict(track("Locating stages", located, len(subjects)))
    return [Culprit(files[key], locations[subject(key)]) for key in files]
