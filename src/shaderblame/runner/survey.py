"""Run many trials, with progress, and resume them after an interruption."""

from collections.abc import Callable, Sequence

from shaderblame import cache
from shaderblame.model import Result
from shaderblame.progress import say, track
from shaderblame.runner.journal import Journal
from shaderblame.runner.runner import Runner, Trial


def trial_key(trial: Trial) -> str:
    return cache.key(trial.case.name, trial.compiler.name, trial.device.name, sorted(trial.suspects))[:24]


def survey(
    runner: Runner,
    title: str,
    trials: Sequence[Trial],
    journal: Journal[Result] | None = None,
    run: Callable[[Trial], Result] | None = None,
) -> list[Result]:
    """The results, in the order of the trials. `run` takes the place of `Runner.run_steadily`."""
    results = dict(journal.earlier) if journal else {}
    pending = [trial for trial in trials if trial_key(trial) not in results]
    if len(pending) < len(trials):
        say(f"Resuming an interrupted run: {len(trials) - len(pending)} of {len(trials)} results are kept.")
    for trial, result in track(title, runner.run_all(pending, run), len(pending)):
        results[trial_key(trial)] = result
        if journal:
            journal.record(trial_key(trial), result)
    return [results[trial_key(trial)] for trial in trials]
