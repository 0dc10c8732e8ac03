"""The loop: generate, run, shrink, hand over to triage, and learn."""

import math
import pickle
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import msgspec

from shaderblame.devices import DeviceSpec
from shaderblame.fuzz import coverage
from shaderblame.fuzz.avoidance import RECENT_PASSES, Avoidance
from shaderblame.fuzz.packs import Run, results_of
from shaderblame.model import Result, Verdict
from shaderblame.model.findings import FuzzRecord
from shaderblame.progress import quietly
from shaderblame.runner import Trial
from shaderblame.runner.journal import Journal
from shaderblame.suites.random.case import WRONG_VALUES, RandomCase
from shaderblame.suites.random.generator import PACK
from shaderblame.triage.pipeline import Investigation

SHRINK_SECONDS = 20
SHARE_OF_THE_TIMEOUT = 0.15
"""For a compile in the search. A hang that is reported has had the whole timeout."""
SECONDS_BETWEEN_SAVES = 5
SHARE_OF_OTHER_FAILURES = 0.4
"""Of the time, for shrinking failures other than wrong values whose message has been seen before."""
ALWAYS_SAMPLED, THEN_ONE_IN = 5 * RECENT_PASSES, 16
"""A program's features are known only by making it, which is the work that a cluster takes over."""
TIMELINE_POINTS = 400


class Progress(msgspec.Struct):
    seconds: float = 0
    packs: int = 0
    programs: int = 0
    timeline: list[tuple[float, int]] = []
    covered: coverage.Coverage = {}


class Lesson(msgspec.Struct):
    """What came of one shrunk failure."""

    device: str
    needed: list[str]
    avoided: bool
    findings: list[str]
    seconds: float
    case: bytes = b""
    """Pickled, if it was the first of a finding."""


class Entry(msgspec.Struct):
    progress: Progress | None = None
    lesson: Lesson | None = None


class Hunt:
    def __init__(
        self, investigation: Investigation, devices: Sequence[DeviceSpec], seed: int, journal: Journal[Entry]
    ) -> None:
        self.investigation, self.devices, self.seed, self.journal = investigation, devices, seed, journal
        self.runner, self.compiler = investigation.setup.runner, investigation.setup.suspect
        self.searcher = self.runner.with_compile_limit(self.runner.limits.seconds * SHARE_OF_THE_TIMEOUT)
        self.avoidance = {device.name: Avoidance() for device in devices}
        self.progress = journal.earlier.get("progress", Entry()).progress or Progress()
        self.avoided: dict[str, list[list[str]]] = {}
        self.found_after: dict[str, float] = {}
        self.first_pass: dict[str, Result] = {}
        self.messages: Counter[tuple[Verdict, str]] = Counter()
        self.fault_rates = dict.fromkeys(self.avoidance, 0.0)
        """By device, the share of recent programs that would have spoilt a pack."""
        self.spent_on_others = 0.0
        self.started = time.monotonic() - self.progress.seconds
        self.stopping = False
        self.lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def avoid(self, id: str, sets: Iterable[Sequence[str]], device: str) -> None:
        for needed in sets:
            self.avoidance[device].add(frozenset(needed))
            self.credit(id, needed)

    def credit(self, id: str, needed: Sequence[str]) -> None:
        if sorted(needed) not in self.avoided.setdefault(id, []):
            self.avoided[id].append(sorted(needed))

    def resume(self) -> None:
        """The findings are worked out again, each from its first program."""
        for lesson in filter(None, (entry.lesson for entry in self.journal.earlier.values())):
            ids = self.investigate(self.survey(pickle.loads(lesson.case))) if lesson.case else lesson.findings
            if lesson.case:
                self.found_after = dict.fromkeys(ids, lesson.seconds) | self.found_after
            if lesson.avoided:
                self.avoidance[lesson.device].add(frozenset(lesson.needed))
                for id in ids:
                    self.credit(id, lesson.needed)

    def run(self, seconds: float, show: Callable[[Progress], None]) -> None:
        """Until so many seconds have been used, those before a resume included."""
        self.started = time.monotonic() - self.progress.seconds

        def work(_: int) -> None:
            while self.seconds < seconds and not self.stopping:
                self.try_pack()
                show(self.progress)

        try:
            list(self.runner.map(work, range(self.runner.jobs)))
        finally:
            self.stopping = True
            self.save()

    def runs_on(self, device: DeviceSpec) -> Run:
        def run(case: RandomCase) -> Result:
            if self.stopping:
                raise KeyboardInterrupt
            return self.searcher.run(Trial(case, self.compiler, device))

        return run  # type: ignore[return-value]

    def try_pack(self) -> None:
        with self.lock:
            number, self.progress.packs = self.progress.packs, self.progress.packs + 1
        device = self.devices[number % len(self.devices)]
        avoidance, rate = self.avoidance[device.name], self.fault_rates[device.name]
        cases = [RandomCase(self.seed, number * PACK + i, avoidance.sets) for i in range(PACK)]
        size = min(PACK, 1 << int(math.log2(max(1, 0.5 / (rate + 0.01)))))
        sampled = number * PACK < ALWAYS_SAMPLED or number % THEN_ONE_IN < len(self.devices)
        for start in range(0, PACK, size):
            for case, result in list(results_of(cases[start : start + size], self.runs_on(device))):
                self.count(case, result, sampled)
                if result.verdict is not Verdict.PASS:
                    self.follow(case, result, device)
        if self.seconds > self.progress.seconds + SECONDS_BETWEEN_SAVES:
            self.save()

    def count(self, case: RandomCase, result: Result, sampled: bool) -> None:
        with self.lock:
            is_fault = result.verdict not in (Verdict.PASS, Verdict.WRONG)
            self.fault_rates[result.device] += (is_fault - self.fault_rates[result.device]) / 50
            self.progress.programs += 1
            if result.verdict is Verdict.PASS:
                self.first_pass.setdefault(
                    result.device, replace(result, test=case.name, shaders=(case.name,))
                )
            if sampled and result.verdict in (Verdict.PASS, *WRONG_VALUES):
                coverage.cover(self.progress.covered, case.uses)
            if sampled and result.verdict is Verdict.PASS:
                self.avoidance[result.device].passes.append(case.uses)

    def follow(self, case: RandomCase, result: Result, device: DeviceSpec) -> None:
        avoidance, started = self.avoidance[device.name], self.seconds
        is_other, message = result.verdict not in WRONG_VALUES, (result.verdict, result.signature)
        must_wait = self.spent_on_others > SHARE_OF_OTHER_FAILURES * started * self.runner.jobs
        if avoidance.covers(case.uses) or (is_other and must_wait and self.messages[message]):
            return
        self.messages[message] += 1
        case = replace(case, avoided=avoidance.sets, smaller=case.program)
        small = case.shrink(self.runs_on(device), result, time.monotonic() + SHRINK_SECONDS)
        surveyed = self.survey(small)
        if all(result.verdict is Verdict.PASS for _, result in surveyed):
            return
        with self.lock:
            avoided = avoidance.learn(small.uses, self.seconds - started)
        ids = self.investigate(surveyed)
        with self.lock:
            needed = avoidance.generalise(small.uses, " ".join(sorted(ids)) or result.verdict)
            lesson = Lesson(device.name, sorted(needed), avoided or needed != small.uses, ids, self.seconds)
            for id in ids:
                if id not in self.found_after:
                    self.found_after[id], lesson.case = lesson.seconds, pickle.dumps(small)
                if lesson.avoided:
                    self.credit(id, lesson.needed)
            self.journal.record(case.name, Entry(lesson=lesson))
            self.spent_on_others += is_other * (self.seconds - started)

    def survey(self, case: RandomCase) -> list[tuple[Trial, Result]]:
        trials = [Trial(case, self.compiler, device) for device in self.devices]
        return [(trial, self.runner.run_steadily(trial)) for trial in trials]

    def investigate(self, surveyed: list[tuple[Trial, Result]]) -> list[str]:
        with quietly():
            return [id for ids in self.investigation.add(surveyed).values() for id in ids]

    def save(self) -> None:
        with self.lock:
            progress = self.progress
            progress.seconds = self.seconds
            progress.timeline.append((round(progress.seconds, 1), progress.programs))
            if len(progress.timeline) > TIMELINE_POINTS:
                del progress.timeline[-2::-2]
            self.journal.record("progress", Entry(progress))

    def record(self) -> FuzzRecord:
        progress, missed = self.progress, coverage.missed(self.progress.covered)
        covered = coverage.PAIRS - len(missed)
        seconds = round(progress.seconds, 1)
        return FuzzRecord(
            seconds, progress.programs, progress.timeline, covered, coverage.PAIRS, missed, self.avoided
        )
