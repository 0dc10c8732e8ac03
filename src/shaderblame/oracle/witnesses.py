"""Builds that can confirm a test's expected values."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress

from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.model import Fault, Test, UsageError, Verdict
from shaderblame.model.tests import Masks, union
from shaderblame.oracle.difference import ONE_WITNESS, Build, Oracle
from shaderblame.oracle.literal import LITERALS_OF_CLANG


@functools.cache
def lavapipe() -> DeviceSpec | None:
    """None where it cannot be had."""
    with suppress(UsageError):
        return find_device("lavapipe")
    return None


def on_other_target(oracle: Oracle, device: DeviceSpec) -> Build | None:
    """DXC's SPIR-V and its DXIL come from different code generators."""
    if oracle.dxc and not device.is_reference:
        return Build(oracle.dxc, oracle.reference) if oracle.reference else None
    if oracle.dxc and (driver := lavapipe()):
        with suppress(UsageError), ONE_WITNESS:
            oracle.runner.info(driver)
            return Build(oracle.dxc, driver, ("-fvk-use-dx-layout",))
    return None


def witnesses(oracle: Oracle, device: DeviceSpec, others: Sequence[Compiler]) -> Iterator[Build]:
    """The cheapest first."""
    if oracle.dxc:
        yield from (Build(oracle.dxc, device, flags) for flags in (("-Od",), LITERALS_OF_CLANG))
    yield from (Build(compiler, device) for compiler in others)
    yield from filter(None, [on_other_target(oracle, device)])


def passes(oracle: Oracle, test: Test, build: Build) -> bool | None:
    """Of a test with one dispatch. None if the build cannot be made or run."""
    try:
        outputs = oracle.outputs(test, build)
    except Fault as fault:
        return False if fault.verdict in (Verdict.UNDEFINED, Verdict.TIMEOUT) else None
    return not any(check.mismatches(outputs) for check in test.checks)


def missed(oracle: Oracle, test: Test, build: Build) -> Masks | None:
    """The bytes in which a build misses the test's values. None if it fails in a way that names none."""
    try:
        outputs, undefined = oracle.defined_outputs(test, build)
    except Fault:
        return None
    rejected = [check.wrong_bytes(outputs) for check in test.checks if check.mismatches(outputs)]
    return union(undefined, *rejected) if all(map(union, rejected)) else None
