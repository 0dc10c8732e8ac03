from pathlib import Path

import pytest

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.suites import offload
from shaderblame.triage.bisect.judge import failure_of
from shaderblame.triage.failures import Setup

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def failing(runner):
    """The setup and the failure of a file of the gallery, or of the inputs."""

    def failing(name, compiler, device="reference"):
        if isinstance(name, str):
            (case,) = offload.load(
                ROOT / ("tests/inputs" if "/" in name else "docs/gallery") / f"{name}.test"
            )
        else:
            case = name
        suspect = find_compiler(f"clang-{compiler}") if isinstance(compiler, int) else compiler
        setup = Setup(runner, suspect, find_compiler("dxc"), find_device("reference"))
        failure = failure_of(setup, case, find_device(device))
        assert failure.result.verdict.failed
        return setup, failure

    return failing
