"""The loop: generate, run, shrink, and learn."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import msgspec

from shaderblame.devices import DeviceSpec
from shaderblame.fuzz import coverage
from shaderblame.fuzz.avoidance import RECENT_PASSES
from shaderblame.fuzz.lessons import Lessons, Shrunk
from shaderblame.fuzz.packs import Run, results_of
from shaderblame.model import Case, Fault, Result, Verdict
from shaderblame.model.fuzzing import FuzzRecord
from shaderblame.own_bugs import contained
from shaderblame.runner import Trial
from shaderblame.runner.journal import Journal
from shaderblame.suites.random.case import WRONG_VALUES, RandomCase
from shaderblame.suites.random.generator import MOST_STEPS, PACK

SHRINK_SECONDS = 20
SHARE_OF_THE_TIMEOUT = 0.15
"""For a compile in the search. A hang that is reported has had the whole timeout."""
SHARE_OF_OTHER_FAILURES = 0.4
"""Of the time, for failures other than wrong values whose message has been seen before."""
MOST_WAITING = 30
ALWAYS_SAMPLED, THEN_ONE_IN = 5 * RECENT_PASSES, 16
"""A program's features are known only by making it, which is the work that a cluster takes over."""
SECONDS_BETWEEN_SAVES = 5
TIMELINE_POINTS = 400


class Progress(msgspec.Struct):
    seconds: float = 0
    packs: int = 0
    programs: int = 0
    timeline: list[tuple[float, int]] = []
    covered: coverage.Coverage = {}
    first_pass: dict[str, Result] = {}
    """By device. It shows in the report that something ran."""


class Hunt:
    def __init__(self, lessons: Lessons, seed: int, journal: Journal[Progress]) -> None:
        self.lessons, self.seed, self.journal = lessons, seed, journal
        runner, self.compiler = lessons.investigation.setup.runner, lessons.investigation.setup.suspect
        self.runner = runner.for_search(runner.limits.seconds * SHARE_OF_THE_TIMEOUT)
        self.progress = journal.earlier.get("", Progress())
        self.messages: set[tuple[str, ...]] = set()
        self.fault_rates = dict.fromkeys(lessons.avoidance, 0.3)
        """By device, the share of recent programs that would have spoilt a pack."""
        lessons.spent_on_others = SHARE_OF_OTHER_FAILURES * self.progress.seconds * runner.jobs
        self.started = time.monotonic() - self.progress.seconds
        self.stopping = False
        self.lock = threading.Lock()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def run(self, seconds: float, show: Callable[[Progress], None]) -> None:
        """Until so many seconds have been used, those before a resume included."""
        self.started = time.monotonic() - self.progress.seconds

        def work(_: int) -> None:
            try:
                while self.seconds < seconds and not self.stopping:
                    with contained("some random programs"):
                        if len(self.lessons.waiting) < MOST_WAITING:
                            self.try_pack(seconds)
                        else:
                            time.sleep(0.1)
                            self.lessons.catch_up()
                    show(self.progress)
            except BaseException:
                self.stopping = True
                raise

        try:
            list(self.runner.map(work, range(self.runner.jobs)))
        finally:
            self.stopping = True
            self.save()

    def runs_on(self, device: DeviceSpec) -> Run:
        def run(case: Case) -> Result:
            return self.runner.run(Trial(case, self.compiler, device))

        return run

    def baseline_builds(self, case: Case, device: DeviceSpec) -> bool:
        baseline = self.lessons.investigation.setup.baseline
        try:
            (shader,) = case.plan(self.runner.features(baseline, device)).shaders
            return bool(self.runner.binary_for(device, baseline, shader))
        except Fault:
            return False

    def keeping_the_baseline(self, original: Case, device: DeviceSpec) -> Run:
        """A candidate that the baseline no longer builds does not count, since triage would excuse it."""
        run = self.runs_on(device)

        def run_candidate(case: Case) -> Result:
            result = run(case)
            is_lost = result.verdict.failed and not self.baseline_builds(case, device)
            return replace(result, verdict=Verdict.SKIPPED) if is_lost else result

        return run_candidate if self.baseline_builds(original, device) else run

    def try_pack(self, end: float) -> None:
        with self.lock:
            number, self.progress.packs = self.progress.packs, self.progress.packs + 1
        devices = self.lessons.devices
        device = devices[number % len(devices)]
        avoided, rate = self.lessons.avoidance[device.name].sets, self.fault_rates[device.name]
        # While many fail, short programs find as much, and shrink sooner.
        steps = min(MOST_STEPS, math.ceil(0.25 / (rate + 0.01)))
        cases = [RandomCase(self.seed, number * PACK + i, avoided, steps) for i in range(PACK)]
        size = min(PACK, 1 << int(math.log2(max(1, 0.5 / (rate + 0.01)))))
        sampled = number * PACK < ALWAYS_SAMPLED or number // len(devices) % THEN_ONE_IN == 0
        for start in range(0, PACK, size):
            for case, result in list(results_of(cases[start : start + size], self.runs_on(device))):
                self.count(case, result, sampled)
                if result.verdict is not Verdict.PASS and self.seconds < end:
                    self.follow(case, result, device)
                    self.save()
                    self.lessons.catch_up()
        if self.seconds > self.progress.seconds + SECONDS_BETWEEN_SAVES:
            self.save()

    def count(self, case: RandomCase, result: Result, sampled: bool) -> None:
        passed = result.verdict is Verdict.PASS
        uses = case.uses if sampled and (passed or result.verdict in WRONG_VALUES) else None
        with self.lock:
            is_fault = not passed and result.verdict is not Verdict.WRONG
            self.fault_rates[result.device] += (is_fault - self.fault_rates[result.device]) / 50
            self.progress.programs += 1
            if passed and result.device not in self.progress.first_pass:
                self.progress.first_pass[result.device] = replace(
                    result, test=case.name, shaders=(case.name,)
                )
            if uses is not None:
                coverage.cover(self.progress.covered, uses)
                if passed:
                    self.lessons.avoidance[result.device].passes.append(uses)

    def follow(self, case: RandomCase, result: Result, device: DeviceSpec) -> None:
        avoidance, started = self.lessons.avoidance[device.name], self.seconds
        is_other, message = (
            result.verdict not in WRONG_VALUES,
            (result.verdict, *result.signature.split()[:3]),
        )
        must_wait = self.lessons.spent_on_others > SHARE_OF_OTHER_FAILURES * started * self.runner.jobs
        if avoidance.covers(case.uses) or (is_other and must_wait and message in self.messages):
            return
        self.messages.add(message)
        run = self.keeping_the_baseline(case, device)
        case = replace(case, avoided=avoidance.sets, smaller=case.program)
        small = case.shrink(run, result, time.monotonic() + SHRINK_SECONDS)
        needs = small.needs(lambda other: run(other).verdict is result.verdict)
        if not is_other:  # free to end at a known failure, it shows triage whether it is only a variant
            small = small.shrink(run, result, time.monotonic() + SHRINK_SECONDS)
        surveyed = self.lessons.survey(small)
        if any(confirmed.verdict is not Verdict.PASS for _, confirmed in surveyed):
            is_avoided = avoidance.learn(needs, self.seconds - started)
            self.lessons.waiting.append(Shrunk(small, result, surveyed, needs, is_avoided, self.seconds))
        self.lessons.charge(result, self.seconds - started)

    def save(self) -> None:
        with self.lock:
            progress = self.progress
            progress.seconds = self.seconds
            progress.timeline.append((round(progress.seconds, 1), progress.programs))
            if len(progress.timeline) > TIMELINE_POINTS:
                del progress.timeline[-2::-2]
            self.journal.replace("", progress)

    def record(self) -> FuzzRecord:
        progress, missed = self.progress, coverage.missed(self.progress.covered)
        return FuzzRecord(
            seconds=round(progress.seconds, 1),
            programs=progress.programs,
            timeline=progress.timeline,
            pairs_covered=coverage.PAIRS - len(missed),
            pairs_possible=coverage.PAIRS,
            pairs_missed=missed,
            avoided=self.lessons.avoided,
        )
