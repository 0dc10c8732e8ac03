"""What is done when a random program fails: recognise it, or shrink it, learn from it and have it triaged."""

from collections import Counter
from dataclasses import dataclass, replace

from shaderblame.devices import DeviceSpec
from shaderblame.fuzz.avoidance import LONG, SHORT, Features
from shaderblame.fuzz.hunt import Hunt
from shaderblame.fuzz.searching import Detour, Shrinking, shrink
from shaderblame.fuzz.symptoms import BACKOFF, CRASH_BACKOFF, Symptom
from shaderblame.fuzz.triage_queue import Entry, Waiting, fails_somewhere
from shaderblame.model import Result, Verdict
from shaderblame.progress import quietly
from shaderblame.runner import Trial
from shaderblame.suites.random.case import WRONG_VALUES, RandomCase
from shaderblame.triage.group.messages import message_of
from shaderblame.triage.locate.location import BACK_END, FRONT_END
from shaderblame.triage.locate.stage import locate

RECOGNITIONS_TO_SHRINK = 3
"""A known bug of the front end that comes back so often is shrunk, to learn what it needs this time."""
SHRINKS_OF_A_KNOWN_BUG = 2
"""A known message starts as if it had been shrunk so many more times."""
UNDECLARED = "use of undeclared identifier"
"""That a compiler lacks two intrinsics says nothing about the others of their kind."""
NO_DETOUR = Detour()


@dataclass(frozen=True, slots=True)
class Failed:
    case: RandomCase
    result: Result
    device: DeviceSpec
    detour: Detour = NO_DETOUR
    in_front_end: bool = False


class Follower:
    def __init__(self, hunt: Hunt) -> None:
        self.hunt, self.queue = hunt, hunt.queue
        self.symptoms: dict[tuple[str, str, str], Symptom[Failed]] = {}
        self.recognitions: Counter[tuple[str, ...]] = Counter()

    def follow(self, failed: Failed) -> Symptom[Failed] | None:
        """Returns the symptom of a program that did not run."""
        hunt, result = self.hunt, failed.result
        trial = failed.detour.trial(hunt.runner, hunt.trial(failed.case, failed.device))
        if result.verdict in WRONG_VALUES:
            self.follow_wrong_values(failed, trial)
            return None
        message = result.verdict.accuses and message_of(hunt.lab.failure_of(trial, result))
        symptom = self.symptom(failed.device, result.verdict, message or result.signature)
        if chosen := symptom.choose(failed, failed.case.uses):
            trial = hunt.trial(chosen.case, chosen.device)
            known = self.queue.investigation.recognise(trial, chosen.result) if symptom.findings else []
            # Short programs are shrunk even so, to learn what to avoid. Long ones go round a crash.
            if not (known and chosen.case.is_long and result.verdict is not Verdict.COMPILE_ERROR):
                self.study(chosen, symptom, known)
                return symptom
        hunt.progress.repeats += 1
        return symptom

    def follow_wrong_values(self, failed: Failed, trial: Trial) -> None:
        hunt, investigation = self.hunt, self.queue.investigation
        if known := investigation.recognise(trial, failed.result):
            self.recognitions[tuple(known)] += 1
            causes = investigation.descriptions()
            is_in_front_end = all(id in causes and causes[id].stage == FRONT_END for id in known)
            if is_in_front_end and self.recognitions[tuple(known)] % RECOGNITIONS_TO_SHRINK == 0:
                self.study(failed, None, known)
            else:
                hunt.progress.repeats += 1
            return
        with quietly():
            stage = locate(hunt.setup, hunt.lab.failure_of(trial, failed.result)).stage
        if stage == FRONT_END:
            self.study(replace(failed, in_front_end=True), None, [])
        # If the IR after every pass is right, wrong values from an invalid binary mean nothing.
        elif not (stage == BACK_END and failed.detour.ignores_validator):
            symptom = self.symptom(failed.device, Verdict.WRONG, stage or "")
            if chosen := symptom.choose(failed, failed.case.uses):
                self.study(chosen, symptom, [])
            else:
                hunt.progress.repeats += 1

    def symptom(self, device: DeviceSpec, verdict: Verdict, text: str) -> Symptom[Failed]:
        """`text` is a message or a stage. A new symptom starts with the known bugs that have its message."""
        if (key := (device.name, verdict, text)) not in self.symptoms:
            causes = self.queue.investigation.descriptions()
            ids = [id for id, cause in causes.items() if text and cause.message == text]
            needs = [frozenset(each) - {SHORT, LONG} for id in ids for each in self.queue.avoided.get(id, [])]
            shrinks = len(ids) + SHRINKS_OF_A_KNOWN_BUG if ids else 0
            symptom = Symptom[Failed](BACKOFF.get(verdict, CRASH_BACKOFF), ids, needs, shrinks)
            self.symptoms.setdefault(key, symptom)
        return self.symptoms[key]

    def shrunk(self, failed: Failed, is_regression: bool) -> tuple[RandomCase, Features]:
        """With the features that it needs. It cannot slip to a known bug of the front end."""
        hunt, case = self.hunt, failed.case
        compilers = [hunt.setup.suspect, hunt.setup.baseline]
        if hunt.older and is_regression:
            compilers.append(hunt.older.compiler)
        whole = replace(
            case, avoided=self.queue.avoidance[failed.device.name].in_front_end, smaller=case.program
        )
        request = Shrinking(whole, failed.result, failed.detour, hunt.compile_seconds, failed.in_front_end)
        return hunt.runner.delegate(failed.device, compilers, shrink, request)

    def study(self, failed: Failed, symptom: Symptom[Failed] | None, known: list[str]) -> None:
        """Shrink a failure, learn what to avoid, and hand it to triage unless its cause is known."""
        hunt, case, verdict, device = self.hunt, failed.case, failed.result.verdict, failed.device
        avoidance, started, is_wrong = (
            self.queue.avoidance[device.name],
            hunt.seconds,
            verdict in WRONG_VALUES,
        )
        is_old = bool(hunt.older and not hunt.older.is_regression(hunt.trial(case, device), failed.result))
        small, needs = self.shrunk(failed, not is_old)
        # Nearly every long program has all that is left of a crash, such as a comparison and a conditional.
        kinds = {SHORT, LONG} if is_wrong else {SHORT}
        scope = frozenset(kinds if symptom and verdict is not Verdict.COMPILE_ERROR else ())
        entry = Entry(device.name, started, findings=known)
        if avoidance.is_worth_avoiding(needs, hunt.seconds - started):
            entry.avoided = [sorted(needs | scope)]
        if symptom and not is_wrong:
            # Shrinking makes types plainer, so the program itself may lack some of what is left.
            symptom.needs += {needs, needs & case.uses} - {*symptom.needs}

        def on_triaged(ids: list[str], is_new: bool) -> list[Features]:
            if symptom:
                symptom.add_findings(ids, is_new)
            if failed.result.signature.startswith(UNDECLARED):
                return []
            general = avoidance.shared_with_earlier(needs, " ".join(sorted(ids)) or verdict)
            return [] if general is None else [general | scope]

        if is_old or known:
            entry.avoided = [*entry.avoided, *map(sorted, on_triaged(known, False))]
            self.queue.remember(case.name, entry)
            return
        surveyed = self.queue.survey(small)
        if failed.detour.cure and not any(each.verdict in WRONG_VALUES for _, each in surveyed):
            surveyed = self.queue.survey(failed.detour.case(small))
        if fails_somewhere(surveyed):
            self.queue.add(
                Waiting(case.name, LONG if case.is_long else SHORT, surveyed, is_wrong, entry, on_triaged)
            )
