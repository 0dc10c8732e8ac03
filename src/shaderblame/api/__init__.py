"""Each command as a function that returns data. Progress goes to stderr, and bad input raises `UsageError`.

    from shaderblame import api

    for result in api.run("core", compiler="clang-23"):
        print(result.test, result.verdict)

A job's module is imported when the job is first named, so that no command pays for another's imports.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from shaderblame.api.options import Source as Source
from shaderblame.model import UsageError as UsageError

if TYPE_CHECKING:
    from shaderblame.api.artifacts import compile as compile
    from shaderblame.api.artifacts import export as export
    from shaderblame.api.bisection import bisect as bisect
    from shaderblame.api.bisection import bisect_step as bisect_step
    from shaderblame.api.external import blame as blame
    from shaderblame.api.external import logs as logs
    from shaderblame.api.fuzzing import fuzz as fuzz
    from shaderblame.api.known import accept as accept
    from shaderblame.api.listing import list_compilers as list_compilers
    from shaderblame.api.listing import list_devices as list_devices
    from shaderblame.api.listing import list_shaders as list_shaders
    from shaderblame.api.listing import list_tests as list_tests
    from shaderblame.api.merging import merge as merge
    from shaderblame.api.running import run as run
    from shaderblame.api.triaging import locate as locate
    from shaderblame.api.triaging import reduce as reduce
    from shaderblame.api.triaging import triage as triage
else:
    JOBS = {
        "artifacts": ("compile", "export"),
        "bisection": ("bisect", "bisect_step"),
        "external": ("blame", "logs"),
        "known": ("accept",),
        "fuzzing": ("fuzz",),
        "listing": ("list_compilers", "list_devices", "list_shaders", "list_tests"),
        "merging": ("merge",),
        "running": ("run",),
        "triaging": ("locate", "reduce", "triage"),
    }
    __all__ = ["Source", "UsageError", *(name for names in JOBS.values() for name in names)]

    def __getattr__(name):
        for module, names in JOBS.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
