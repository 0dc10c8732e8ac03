"""What a result depends on reaches the cache's key, a Dask worker, and a verdict."""

import os
import sys
from dataclasses import replace

import pytest
from support import map_shader

from shaderblame.compilers import find_compiler
from shaderblame.devices import DeviceSpec
from shaderblame.harness.command import Harness
from shaderblame.isolation import Child, Limits, run_program
from shaderblame.model import Target, Verdict
from shaderblame.runner import builds, cluster, dask_tasks


def test_another_validator_judges_a_cached_binary_again(monkeypatch):
    def flaw():
        return (
            builds.Builds(Limits()).binary(find_compiler("dxc"), map_shader("s", "x ^ 77"), Target.SPIRV).flaw
        )

    assert flaw() is None
    monkeypatch.setattr(
        builds, "validated", lambda binary, *_: replace(binary, checked=True, flaw=("no", "no"))
    )
    assert flaw() is None
    monkeypatch.setattr(builds, "validator_identity", lambda form: "a stricter one")
    assert flaw() == ("no", "no")


def test_a_dask_worker_keeps_the_step_limit():
    remote = DeviceSpec("reference", cluster.REMOTE, is_reference=True, step_limit=1234)
    error, limit = dask_tasks.call_on_worker(remote, Limits(), lambda runner, device: device.step_limit, ())
    assert (error, limit) == (None, 1234)


@pytest.mark.parametrize(("status", "verdict"), [(0xC0000005, Verdict.DEVICE_ERROR), (3, Verdict.WRONG)])
def test_an_exception_code_of_windows_is_a_crash(monkeypatch, status, verdict):
    class OnWindows(Child):
        def wait(self, timeout=None):
            super().wait(timeout)
            self.returncode = status
            return status

    monkeypatch.setattr("shaderblame.isolation.watchdog.Child", OnWindows)
    assert Harness("gpu", (sys.executable, "-c", "", "{test}")).run("a", 60).verdict is verdict


def test_a_long_output_keeps_its_start_and_its_end():
    _, output = run_program([sys.executable, "-c", "print('start', 'x' * 10**6, 'end')"], Limits(), kept=1000)
    assert len(output) == 2001 - len(os.linesep) and output.startswith("start") and output.endswith("end\n")
