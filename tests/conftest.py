import os
import signal

import pytest
from hypothesis import settings

from shaderblame.runner import Runner
from shaderblame.toolchains.store import toolchain_root

pytest_plugins = ["windows.skips"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
# A background job inherits an ignored SIGINT, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # and under `nohup`, this one
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests share the user's toolchains, and nothing else."""
    os.environ["SHADERBLAME_TOOLCHAINS"] = str(toolchain_root())
    os.environ["SHADERBLAME_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def runner(private_cache):
    runner = Runner(jobs=2)
    yield runner
    runner.close()
