"""Combine result files from machines that share nothing."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import msgspec

from shaderblame.formats.results import DeviceRecord, ResultFile, TriageFile
from shaderblame.model import Result, UsageError, Verdict
from shaderblame.model.since import SinceRecord


def merged(files: Mapping[Path, ResultFile]) -> ResultFile:
    (first_path, first), *_ = files.items()
    compiler = first.compilers[0]
    for path, file in files.items():
        if file.suite.digest != first.suite.digest:
            raise UsageError(
                f"{path} and {first_path} are from different suites: "
                "the tests, --name, --seed or shaderblame's version differ"
            )
        if file.compilers[0].build != compiler.build:
            raise UsageError(
                f"{path} and {first_path} are from different builds of the compiler: "
                f"{file.compilers[0].version} ({file.compilers[0].build[:8]}) and "
                f"{compiler.version} ({compiler.build[:8]})"
            )
        if (file.since and file.since.build) != (first.since and first.since.build):
            raise UsageError(f"{path} and {first_path} were not run with the same --since")
        if mixture(file) != mixture(first):
            raise UsageError(
                f"{path} and {first_path} did not take the same shaders from the compiler: "
                "one is from `run --only`"
            )

    # `vulkan` is another GPU on each machine.
    devices = dict.fromkeys(device for file in files.values() for device in file.devices)
    uses = Counter(device.name for device in devices)
    names = {d: d.name if uses[d.name] == 1 else f"{d.name} ({d.description})" for d in devices}
    results: dict[tuple[str, str], Result] = {}
    since = first.since and SinceRecord(first.since.compiler, first.since.version, first.since.build)
    for file in files.values():
        renamed = {device.name: names[device] for device in file.devices}
        for result in file.under_test():
            result = replace(result, compiler=compiler.name, device=renamed.get(result.device, result.device))
            key = result.test, result.device
            results[key] = reconcile(results.get(key, result), result)
        if since and file.since:
            since.same_binaries += file.since.same_binaries
            since.changes += (
                msgspec.structs.replace(change, device=renamed.get(change.device, change.device))
                for change in file.since.changes
            )
    check_complete(first.suite.tests, names, results)
    records = [DeviceRecord(name, device.description) for device, name in names.items()]
    return ResultFile(
        suite=first.suite,
        compilers=first.compilers if mixture(first) else [compiler],
        devices=records,
        only=first.only,
        merged=True,
        since=since,
        results=list(results.values()),
    )


def mixture(file: ResultFile) -> tuple[list[str], str] | None:
    """After `run --only`: the shaders from the compiler, and the build that made the others."""
    if isinstance(file, TriageFile) or len(file.compilers) == 1:
        return None
    return file.only, file.compilers[1].build


def check_complete(
    tests: int, names: Mapping[DeviceRecord, str], results: Collection[tuple[str, str]]
) -> None:
    """Each device ran every test, or else the GPUs behind one `--device` shared them out."""
    ran = defaultdict(list)
    for test, name in results:
        ran[name].append(test)
    for device, name in names.items():
        shared = [test for other in names if other.name == device.name for test in ran[names[other]]]
        if len(ran[name]) < tests and not len(shared) == len(set(shared)) == tests:
            raise UsageError(
                f"{tests - len(ran[name])} of {tests} tests are in none of the files for {name}. "
                "Is a shard missing?"
            )


def reconcile(a: Result, b: Result) -> Result:
    """One result for two runs of a test on the same kind of device. If only one passed, it is flaky."""
    failure = a if a.verdict.failed else b
    verdicts = {a.verdict, b.verdict}
    if failure.verdict.failed and Verdict.PASS in verdicts:
        return replace(failure, verdict=Verdict.FLAKY)
    return a if a.verdict is Verdict.PASS else failure
