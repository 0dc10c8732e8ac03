"""Hands shrunk failures to triage, and keeps what came of them, for the report and for a resume."""

import pickle
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from shaderblame.devices import DeviceSpec
from shaderblame.fuzz.avoidance import Avoidance
from shaderblame.model import Result
from shaderblame.progress import quietly
from shaderblame.runner import Trial
from shaderblame.runner.journal import Journal
from shaderblame.suites.random.case import WRONG_VALUES, RandomCase
from shaderblame.triage.pipeline import Investigation

Surveyed = list[tuple[Trial, Result]]


class Lesson(msgspec.Struct):
    device: str
    avoided: list[str] | None
    findings: list[str]
    seconds: float
    case: bytes = b""
    """Pickled, if it was the first of a finding."""


@dataclass(frozen=True, slots=True)
class Shrunk:
    case: RandomCase
    result: Result
    surveyed: Surveyed
    needs: frozenset[str]
    is_avoided: bool
    seconds: float


class Lessons:
    def __init__(
        self, investigation: Investigation, devices: Sequence[DeviceSpec], journal: Journal[Lesson]
    ) -> None:
        self.investigation, self.devices, self.journal = investigation, devices, journal
        self.avoidance = {device.name: Avoidance() for device in devices}
        self.avoided: dict[str, list[list[str]]] = {}
        """Both of these are by the id of a finding."""
        self.found_after: dict[str, float] = {}
        self.waiting: list[Shrunk] = []
        self.spent_on_others = 0.0
        """Seconds, on failures other than wrong values."""
        self.busy = threading.Lock()

    def avoid(self, ids: Iterable[str], needs: Iterable[str], device: str) -> None:
        self.avoidance[device].add(needs := frozenset(needs))
        for id in ids:
            if sorted(needs) not in self.avoided.setdefault(id, []):
                self.avoided[id].append(sorted(needs))

    def charge(self, result: Result, seconds: float) -> None:
        self.spent_on_others += 0 if result.verdict in WRONG_VALUES else seconds

    def resume(self) -> None:
        """The findings are worked out again, each from its first program."""
        for lesson in self.journal.earlier.values():
            ids = self.investigate(self.survey(pickle.loads(lesson.case))) if lesson.case else lesson.findings
            if lesson.case:
                self.found_after = dict.fromkeys(ids, lesson.seconds) | self.found_after
            if lesson.avoided is not None:
                self.avoid(ids, lesson.avoided, lesson.device)

    def survey(self, case: RandomCase) -> Surveyed:
        setup = self.investigation.setup
        trials = [Trial(case, setup.suspect, device) for device in self.devices]
        return [(trial, setup.runner.run_steadily(trial)) for trial in trials]

    def investigate(self, surveyed: Surveyed) -> list[str]:
        with quietly():
            return [id for ids in self.investigation.add(surveyed).values() for id in ids]

    def catch_up(self) -> None:
        """Triage takes one failure at a time, wrong values first. Other threads go on searching."""
        while self.waiting and self.busy.acquire(blocking=False):
            try:
                if self.waiting:
                    first = min(list(self.waiting), key=lambda each: each.result.verdict not in WRONG_VALUES)
                    self.waiting.remove(first)
                    self.draw(first)
            finally:
                self.busy.release()

    def draw(self, shrunk: Shrunk) -> None:
        started, device = time.monotonic(), shrunk.result.device
        ids = self.investigate(shrunk.surveyed)
        self.charge(shrunk.result, time.monotonic() - started)
        general = self.avoidance[device].generalise(
            shrunk.needs, " ".join(sorted(ids)) or shrunk.result.verdict
        )
        lesson = Lesson(device, None, ids, shrunk.seconds)
        if shrunk.is_avoided or general != shrunk.needs:
            lesson.avoided = sorted(general)
            self.avoid(ids, general, device)
        if new := set(ids) - self.found_after.keys():
            self.found_after |= dict.fromkeys(new, shrunk.seconds)
            lesson.case = pickle.dumps(shrunk.case)
        self.journal.record(shrunk.case.name, lesson)
