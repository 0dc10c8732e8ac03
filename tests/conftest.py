import os
import signal

import pytest
from hypothesis import settings

from shaderblame.runner import Runner
from shaderblame.toolchains.store import toolchain_root

pytest_plugins = ["windows.skips"]

QUICK = (
    "ir/",
    "textures/",
    "operators/",
    "offload/",
    "core/test_compare",
    "core/test_signatures",
    "core/test_quick_compiles",
    "d3d12/test_headers",
    "oracle/test_evidence",
    "oracle/test_rules",
    "reduce/test_judge",
    "reduce/test_language",
    "reduce/test_passes",
    "reduce/test_rewrites",
    "reduce/test_search",
    "reduce/test_syntax",
    "reports/test_issue",
    "reports/test_titles",
    "shaders/test_includes",
    "shaders/test_loading",
    "shaders/test_patches",
    "stages/test_locate",
    "triage/test_attribute",
    "triage/test_grouping",
)
"""The quick tier, by the start of each test's path."""

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
# A background job inherits an ignored SIGINT, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):  # and under `nohup`, this one
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_itemcollected(item):
    if item.nodeid.removeprefix("tests/").startswith(QUICK):
        item.add_marker(pytest.mark.quick)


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
