"""Short and long random programs as sources for the loop, and what is done when one fails."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random

from shaderblame.compilers.staged import Staged
from shaderblame.devices import DeviceSpec
from shaderblame.fuzz import coverage
from shaderblame.fuzz.avoidance import LONG, RECENT_PASSES, SHORT, Attempt, Features
from shaderblame.fuzz.hunt import Hunt
from shaderblame.fuzz.packs import results_of
from shaderblame.fuzz.searching import Detour, Shrinking, shrink
from shaderblame.fuzz.steering import Steering, changing_passes
from shaderblame.fuzz.triage_queue import Entry, Waiting, fails_somewhere
from shaderblame.model import Case, Fault, Result, Verdict
from shaderblame.suites.random.case import WRONG_VALUES, RandomCase
from shaderblame.suites.random.generator import MOST_STEPS, PACK
from shaderblame.suites.random.long.generator import constructs_of

SHARE_OF_REPEATED_MESSAGES = 0.25
"""The share of the time for shrinking crashes and refusals whose message has been seen before."""
ALWAYS_SAMPLED, THEN_ONE_IN = 5 * RECENT_PASSES, 16
"""Features are counted for the first programs, then for one in so many: a cluster generates the rest."""
RECOGNITIONS_TO_SHRINK = 3
"""A known bug that comes back so often is shrunk once more, to learn which features it needs this time."""
COUNTS_TO_SHRINK = {False: {2**n for n in range(1, 20)}, True: {8**n for n in range(1, 7)}}
"""Which repeats of a message are shrunk, by whether the program has the features of a cause with it."""
NO_DETOUR = Detour()
COMPARED = (Verdict.PASS, *WRONG_VALUES)


@dataclass
class Message:
    """What is known of the failures that have one verdict and signature."""

    count: int = 0
    needs: list[Features] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    cure_failures: int = 0


class RandomPrograms:
    name: str
    promise: float

    def __init__(self, hunt: Hunt) -> None:
        self.hunt, self.queue = hunt, hunt.queue
        self.recognitions: Counter[tuple[str, ...]] = Counter()
        self.seconds_on_repeats = 0.0

    def try_batch(self, number: int, device: DeviceSpec) -> None:
        raise NotImplementedError

    def note_features(self, case: RandomCase, result: Result) -> None:
        if result.verdict in COMPARED:
            uses = case.uses
            with self.hunt.lock:
                coverage.cover(self.hunt.progress.covered, uses)
            if result.verdict is Verdict.PASS:
                self.queue.avoidance[result.device].passes.append(uses)

    @property
    def has_time_for_repeats(self) -> bool:
        return (
            self.seconds_on_repeats
            <= SHARE_OF_REPEATED_MESSAGES * self.hunt.progress.tallies[self.name].seconds
        )

    def follow(
        self,
        case: RandomCase,
        result: Result,
        device: DeviceSpec,
        detour: Detour = NO_DETOUR,
        message: Message | None = None,
    ) -> None:
        """Shrink a failure, learn what to avoid, and hand it to triage unless its cause is known."""
        hunt, avoidance, started = self.hunt, self.queue.avoidance[device.name], self.hunt.seconds
        is_wrong, trial = result.verdict in WRONG_VALUES, hunt.trial(case, device)
        is_old = bool(hunt.older and not hunt.older.is_regression(trial, result))
        known = (
            []
            if is_old or message or detour != NO_DETOUR
            else self.queue.investigation.recognise(trial, result)
        )
        if known:
            self.recognitions[key := tuple(known)] += 1
            if self.recognitions[key] % RECOGNITIONS_TO_SHRINK:
                return
        compilers = [
            hunt.setup.suspect,
            hunt.setup.baseline,
            *([hunt.older.compiler] if hunt.older and not is_old else []),
        ]
        unshrunk = replace(case, avoided=avoidance.sets[self.name], smaller=case.program)
        small, needs = hunt.runner.delegate(
            device, compilers, shrink, Shrinking(unshrunk, result, detour, hunt.compile_seconds)
        )
        # A long program goes round a crash, so only short ones avoid all that a shrunk crash has.
        scope = frozenset() if is_wrong or result.verdict is Verdict.COMPILE_ERROR else frozenset({SHORT})
        entry = Entry(device.name, started, findings=known)
        if avoidance.is_worth_avoiding(needs, hunt.seconds - started):
            entry.avoided = [sorted(needs | scope)]
        if message:
            message.needs.append(needs)

        def on_triaged(ids: list[str], is_new: bool) -> list[Features]:
            if is_new:
                hunt.reward(self, is_wrong)
            if message:
                message.findings = list(dict.fromkeys(message.findings + ids))
            general = avoidance.shared_with_earlier(needs, " ".join(sorted(ids)) or result.verdict)
            return [] if general is None else [general | scope]

        if is_old or known:
            entry.avoided = [*entry.avoided, *map(sorted, on_triaged(known, False))]
            self.queue.remember(case.name, entry)
            return
        surveyed = self.queue.survey(small)
        if detour.cure and not any(each.verdict in WRONG_VALUES for _, each in surveyed):
            surveyed = self.queue.survey(detour.case(small))
        if fails_somewhere(surveyed):
            self.queue.add(Waiting(case.name, surveyed, is_wrong, entry, on_triaged))


class ShortPrograms(RandomPrograms):
    """They find the bugs of the front end. Several share a shader."""

    name, promise = SHORT, 20.0

    def __init__(self, hunt: Hunt) -> None:
        super().__init__(hunt)
        self.messages: set[tuple[str, ...]] = set()
        self.fault_rates = dict.fromkeys(self.queue.avoidance, 0.3)
        """By device, the share of recent programs that would have spoilt a pack."""

    def try_batch(self, number: int, device: DeviceSpec) -> None:
        hunt, avoidance, rate = self.hunt, self.queue.avoidance[device.name], self.fault_rates[device.name]
        # While many fail, programs with fewer statements find as much, and shrink sooner.
        steps = min(MOST_STEPS, math.ceil(0.25 / (rate + 0.01)))
        size = min(PACK, 1 << int(math.log2(max(1, 0.5 / (rate + 0.01)))))
        cases = [RandomCase(hunt.seed, number * PACK + i, avoidance.sets[SHORT], steps) for i in range(PACK)]
        is_sampled = number * PACK < ALWAYS_SAMPLED or number // len(self.queue.devices) % THEN_ONE_IN == 0

        def run(case: Case) -> Result:
            return hunt.runner.run(hunt.trial(case, device))

        for start in range(0, PACK, size):
            for case, result in list(results_of(cases[start : start + size], run)):
                hunt.count(self, case, result)
                is_fault = result.verdict not in (Verdict.PASS, Verdict.WRONG)
                self.fault_rates[device.name] += (is_fault - self.fault_rates[device.name]) / 50
                if is_sampled:
                    self.note_features(case, result)
                if result.verdict is not Verdict.PASS and not avoidance.covers(case.uses, SHORT):
                    self.follow_in_time(case, result, device)

    def follow_in_time(self, case: RandomCase, result: Result, device: DeviceSpec) -> None:
        message, started = (result.verdict, *result.signature.split()[:3]), self.hunt.seconds
        is_repeat = result.verdict not in WRONG_VALUES and message in self.messages
        self.messages.add(message)
        if not is_repeat or self.has_time_for_repeats:
            self.follow(case, result, device)
            self.seconds_on_repeats += self.hunt.seconds - started if is_repeat else 0


class LongPrograms(RandomPrograms):
    """They find the bugs of the optimiser and the back end."""

    name = LONG
    PROMISE_WITH_BACK_END, PROMISE_WITHOUT = 80.0, 3.0
    OFTEN_SAMPLED, SAMPLED_AT_FIRST, SAMPLED_LATER = 800, 10, 80
    """Which passes change the IR is measured for one program in so many."""
    MOST_CURE_FAILURES = 2
    MOST_BRIEF = 0.85

    def __init__(self, hunt: Hunt, has_back_end: bool) -> None:
        super().__init__(hunt)
        self.promise = self.PROMISE_WITH_BACK_END if has_back_end else self.PROMISE_WITHOUT
        self.failure_rate = 0.0
        """The share of recent programs of full length that failed, scaled to at most `MOST_BRIEF`."""
        self.steering = Steering(hunt.progress.passes)
        self.messages: dict[tuple[str, str], Message] = defaultdict(Message)

    def try_batch(self, number: int, device: DeviceSpec) -> None:
        hunt, avoidance = self.hunt, self.queue.avoidance[device.name]
        random = Random(f"{hunt.seed} steering {number}")
        # While most programs fail, brief ones get further past the known bugs.
        steps = 1 if random.random() < self.failure_rate else MOST_STEPS
        favoured = self.steering.favoured(random)
        case = RandomCase(hunt.seed, number, avoidance.sets[LONG], steps, is_long=True, favoured=favoured)
        result = hunt.runner.run(hunt.trial(case, device))
        if result.verdict is Verdict.SKIPPED:
            return
        if steps == MOST_STEPS:
            self.failure_rate += (self.MOST_BRIEF * result.verdict.failed - self.failure_rate) / 5
        hunt.count(self, case, result)
        if number % (self.SAMPLED_AT_FIRST if number < self.OFTEN_SAMPLED else self.SAMPLED_LATER) == 0:
            self.sample_passes(case, device)
        detour, obstacle = NO_DETOUR, ""
        if result.verdict not in COMPARED:
            obstacle = f"{result.verdict}: {result.signature or result.detail[:40]}"
            message = self.messages[device.name, obstacle]
            self.study(case, result, device, message)
            detour, result = self.go_round(case, result, device, message)
        is_stopped = result.verdict not in COMPARED or detour.skips_back_end
        avoidance.attempts.append(Attempt(case.uses, obstacle if is_stopped else ""))
        if is_stopped and (features := avoidance.best_predictor(obstacle, message.needs)):
            entry = Entry(device.name, hunt.seconds, [sorted(features | {LONG})], message.findings)
            self.queue.remember(f"{case.name} stopped", entry)
        self.note_features(case, result)
        if result.verdict in WRONG_VALUES and not avoidance.covers(case.uses, LONG):
            self.follow(case, result, device, detour)

    def sample_passes(self, case: RandomCase, device: DeviceSpec) -> None:
        hunt, compiler = self.hunt, self.hunt.setup.suspect
        if isinstance(compiler, Staged):
            with suppress(Fault):
                (shader,) = case.plan(hunt.runner.features(compiler, device)).shaders
                passes = changing_passes(
                    compiler, shader, hunt.runner.info(device).target, hunt.runner.limits
                )
                with hunt.lock:
                    self.steering.record(constructs_of(case.program), passes)
                    hunt.progress.passes_sampled += 1

    def study(self, case: RandomCase, result: Result, device: DeviceSpec, message: Message) -> None:
        """Shrink the first failure with a new message, and later ones that seem to have another cause."""
        message.count += 1
        if message.count == 1:
            message.findings = self.queue.findings_with(result.signature)
            message.needs = [
                frozenset(each) - {SHORT, LONG}
                for id in message.findings
                for each in self.queue.avoided.get(id, [])
            ]
            if not message.findings:
                self.follow(case, result, device, message=message)
            return
        is_explained = any(needs <= case.uses for needs in message.needs)
        if message.count in COUNTS_TO_SHRINK[is_explained] and self.has_time_for_repeats:
            started = self.hunt.seconds
            self.follow(case, result, device, message=message)
            self.seconds_on_repeats += self.hunt.seconds - started

    def go_round(
        self, case: RandomCase, failure: Result, device: DeviceSpec, message: Message
    ) -> tuple[Detour, Result]:
        """The first detour on which the program runs, with its result there."""
        detours = []
        if device.is_reference and failure.verdict is Verdict.INVALID:
            detours.append(Detour(ignores_validator=True))
        if message.cure_failures < self.MOST_CURE_FAILURES and (cure := self.queue.cure_of(message.findings)):
            detours.append(Detour(device.is_reference, cure))
        if device.is_reference and failure.verdict is Verdict.COMPILER_CRASH and message.count % 4 == 0:
            detours.append(Detour(True, skips_back_end=True))
        for detour in detours:
            result = detour.run(self.hunt.runner, self.hunt.trial(case, device))
            if result.verdict in COMPARED:
                self.hunt.progress.detours += 1
                message.cure_failures -= bool(detour.cure)
                return detour, result
            message.cure_failures += bool(detour.cure)
        return NO_DETOUR, failure
