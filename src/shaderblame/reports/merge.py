"""Combine result files from machines that share nothing."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from shaderblame.formats.results import DeviceRecord, ResultFile
from shaderblame.model import Result, UsageError, Verdict


def merge(files: Mapping[Path, ResultFile]) -> ResultFile:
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

    # `vulkan` is another GPU on each machine.
    devices = dict.fromkeys(device for file in files.values() for device in file.devices)
    uses = Counter(device.name for device in devices)
    names = {d: d.name if uses[d.name] == 1 else f"{d.name} ({d.description})" for d in devices}
    merged: dict[tuple[str, str], Result] = {}
    for file in files.values():
        renamed = {device.name: names[device] for device in file.devices}
        for result in file.under_test():
            result = replace(result, compiler=compiler.name, device=renamed.get(result.device, result.device))
            key = result.test, result.device
            merged[key] = reconcile(merged.get(key, result), result)
    records = [DeviceRecord(name, device.description) for device, name in names.items()]
    return ResultFile(suite=first.suite, compilers=[compiler], devices=records, results=list(merged.values()))


def reconcile(a: Result, b: Result) -> Result:
    """Two runs of one test on one kind of device."""
    failure = a if a.verdict.failed else b
    verdicts = {a.verdict, b.verdict}
    if failure.verdict.failed and Verdict.PASS in verdicts:
        return replace(failure, verdict=Verdict.FLAKY)
    return a if a.verdict is Verdict.PASS else failure
