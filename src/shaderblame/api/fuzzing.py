"""`fuzz`: triage of random programs, for as long as the user has time."""

from dataclasses import dataclass, replace
from typing import Unpack

from shaderblame.api.job import Job, portable, prepare
from shaderblame.api.known import try_reproducers
from shaderblame.api.options import (
    DEFAULT_BASELINE,
    DEFAULT_COMPILER,
    FUZZ_MEMORY,
    FUZZ_MINUTES,
    FUZZ_REDUCE_SECONDS,
    FUZZ_TIMEOUT,
    Name,
    Names,
    Options,
)
from shaderblame.api.reporting import Report, report_folder, triage_file, write_report
from shaderblame.api.targets import JUNIT, check_targets
from shaderblame.api.triaging import OnFinding, ignore, investigation_of
from shaderblame.formats.results import SuiteRecord
from shaderblame.fuzz.hunt import Hunt, Progress
from shaderblame.fuzz.lessons import Lesson, Lessons
from shaderblame.isolation import command_line
from shaderblame.model import UsageError
from shaderblame.progress import activity, say
from shaderblame.reports.known import Known, read_known
from shaderblame.runner.journal import journal_for
from shaderblame.suites.random.case import generator_digest
from shaderblame.triage.pipeline import Budget
from shaderblame.wording import count


@dataclass
class FuzzJob(Job):
    def command(self, test: str, device: str, *others: object, **more: object) -> str:
        """A shrunk program has no name to replay it by."""
        words = ["shaderblame", "run", "reproducer.test", "--compiler", portable(self.compiler)]
        return command_line([*words, "--device", device])


def fuzz(
    compiler: Names = DEFAULT_COMPILER,
    *,
    minutes: float = FUZZ_MINUTES,
    baseline: Name = DEFAULT_BASELINE,
    out: Name | None = None,
    reduce_seconds: float = FUZZ_REDUCE_SECONDS,
    known: Name | None = None,
    junit: Name | None = None,
    on_finding: OnFinding = ignore,
    **options: Unpack[Options],
) -> Report:
    """Hunt for bugs with random programs. A run that was cut short goes on when it is called again."""
    if not 0 < minutes < float("inf"):
        raise UsageError("--minutes must be a number above 0")
    check_targets({JUNIT: junit}, ())
    known_state = read_known(known, generated=True)
    options = {"timeout": FUZZ_TIMEOUT, "memory": FUZZ_MEMORY, **options, "count": 1}
    with prepare("random", compiler, baseline, options, on_disk=False) as prepared:
        job, folder = FuzzJob(**vars(prepared)), report_folder(out)
        if not job.compiler.from_source:
            raise UsageError(f"fuzz needs a compiler, and {job.compiler.name} holds prebuilt binaries")
        investigation = investigation_of(job, Budget(reduce_seconds, float("inf")), on_finding)
        try_reproducers(known_state, job, investigation)
        builds = job.compiler.identity, job.baseline.identity
        place = folder and folder.absolute()
        key = generator_digest(), job.options.seed, builds, job.device_records, place
        lessons = Lessons(investigation, job.devices, journal_for(Lesson, "lessons", key))
        avoid_known(lessons, known_state)
        hunt = Hunt(lessons, job.options.seed, journal_for(Progress, "progress", key))
        interrupted = not hunted(hunt, 60 * minutes) or investigation.interrupted
        conclusion = investigation.conclusion()
        file = triage_file(
            job, replace(conclusion, results=[*hunt.progress.first_pass.values(), *conclusion.results])
        )
        file.fuzz = hunt.record()
        file.suite = SuiteRecord(("fuzz",), job.options.seed, file.fuzz.programs, generator_digest())
        for finding in file.findings:
            finding.found_after = round(lessons.found_after.get(finding.id, file.fuzz.seconds), 1)
        report = write_report(Report(file, conclusion.all_details, known_state, folder, interrupted), junit)
    if not interrupted:
        hunt.journal.finish()
        lessons.journal.finish()
    return report


def avoid_known(lessons: Lessons, known: Known) -> None:
    """A bug that has been fixed is no reason to stay away."""
    for bug in (bug for bug in known.bugs if known.still_fails.get(bug.id, True)):
        for device in (device for device in lessons.devices if bug.shows_on(device.name)):
            for needs in known.avoided.get(bug.id, []):
                lessons.avoid([bug.id], needs, device.name)


def hunted(hunt: Hunt, seconds: float) -> bool:
    """False after Ctrl-C."""
    try:
        if hunt.journal.earlier:
            say(f"Resuming after {count(hunt.progress.programs, 'program')}.")
            hunt.lessons.resume()
        with activity(f"Fuzzing {hunt.compiler.name}", round(seconds)) as update:

            def show(progress: Progress) -> None:
                found = count(len(hunt.lessons.found_after), "finding")
                update(f"{count(progress.programs, 'program')}, {found}", round(hunt.seconds))

            hunt.run(seconds, show)
    except KeyboardInterrupt:
        return False
    return True
