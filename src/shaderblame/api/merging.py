"""The job `merge`: combine the result files of shards and machines."""

from collections import Counter
from pathlib import Path

from shaderblame.api.options import Name, Names, listed
from shaderblame.api.results import Results
from shaderblame.api.targets import JUNIT, RESULTS, check_targets
from shaderblame.files import is_stream
from shaderblame.formats.results import ResultFile, read_results
from shaderblame.model import UsageError
from shaderblame.reports.known import read_known
from shaderblame.reports.merge import merged


def merge(
    files: Names, *, known: Name | None = None, json: Name | None = None, junit: Name | None = None
) -> Results:
    """Combine the result files of shards and machines. Nothing is written unless they are complete."""
    paths = list(map(Path, listed(files)))
    if not paths:
        raise UsageError("there is no file to merge")
    check_targets({RESULTS: json, JUNIT: junit}, paths)
    parts = {path: read_results(path) for path in paths}
    if json and not is_stream(target := Path(json)) and target.exists() and target.stat().st_size:
        check_is_no_part(target, list(parts.values()))
    results = Results(merged(parts), read_known(known))
    results.save(json, junit)
    return results


def check_is_no_part(target: Path, parts: list[ResultFile]) -> None:
    """In `merge --json *.json`, the shell makes the first shard the target."""
    earlier, first = read_results(target), parts[0]
    same_run = (earlier.suite.digest, earlier.compilers[0].build) == (
        first.suite.digest,
        first.compilers[0].build,
    )
    is_their_sum = Counter((r.test, r.verdict) for r in earlier.results) == Counter(
        (result.test, result.verdict) for part in parts for result in part.under_test()
    )
    if same_run and not earlier.merged and not (is_their_sum and len(parts) > 1):
        raise UsageError(
            f"--json would overwrite {target}, which is a part of this run. "
            "Name the file to write right after --json."
        )
