"""What runs on a Dask worker."""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

from shaderblame import __version__
from shaderblame.compilers import Compiler, find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.isolation import Limits
from shaderblame.model import Case, Result, Shader, Target, UsageError
from shaderblame.model.devices import DeviceInfo
from shaderblame.runner.builds import Builds, Outcome
from shaderblame.runner.runner import Runner, Trial


@functools.cache
def worker_runner(limits: Limits) -> Runner:
    return Runner(limits=limits, on_disk=False)


worker_compiler = functools.lru_cache(find_compiler)
find_once = functools.cache(find_device)


def worker_device(remote: DeviceSpec) -> DeviceSpec:
    return replace(find_once(remote.name), step_limit=remote.step_limit, lenient=remote.lenient)


def call_on_device(runner: Runner, device: DeviceSpec, function: Callable, *arguments: Any) -> Any:
    return runner.on_device(device, function, *arguments)


def call_with_compilers(
    runner: Runner, device: DeviceSpec, names: Sequence[str], function: Callable, *arguments: Any
) -> Any:
    return function(runner, device, [worker_compiler(name) for name in names], *arguments)


def run_whole(runner: Runner, device: DeviceSpec, compilers: Sequence[Compiler], case: Case) -> Result:
    return runner.run(Trial(case, compilers[0], device))


def call_on_worker(
    device: DeviceSpec, limits: Limits, task: Callable, arguments: tuple
) -> tuple[Exception | None, Any]:
    """Return any error as a value, so that Dask does not log a failing test as a failed task."""
    try:
        return None, task(worker_runner(limits), worker_device(device), *arguments)
    except Exception as error:
        return error, None


def describe_worker(device: DeviceSpec, limits: Limits) -> tuple[str, DeviceInfo]:
    return __version__, worker_runner(limits).info(worker_device(device))


def build_on_worker(compiler: str) -> str | None:
    worker_compiler.cache_clear()  # it may have been rebuilt since the last run
    try:
        return worker_compiler(compiler).identity
    except UsageError:
        return None


@functools.lru_cache(8)
def worker_builds(limits: Limits, plainly: bool) -> Builds:
    return Builds(limits, on_disk=False, plainly=plainly)


def settings_of(compiler: Compiler) -> dict[str, Any] | None:
    """How it differs from the compiler of its name: the stage at which it stops, its options, and so on.

    None if its name does not lead to it.
    """
    try:
        named = worker_compiler(compiler.name)
    except UsageError:
        return None
    if type(named) is not type(compiler) or not is_dataclass(compiler):
        return None
    values = ((field.name, getattr(compiler, field.name)) for field in fields(compiler))
    return {name: value for name, value in values if value != getattr(named, name)}


class CompileTask(NamedTuple):
    name: str
    settings: dict[str, Any]
    identity: str
    shader: Shader
    target: Target
    limits: Limits
    plainly: bool


def compile_on_worker(task: CompileTask) -> Outcome | None:
    """Compile the shader. The outcome is None if this worker does not have the same build."""
    with suppress(UsageError, OSError):
        compiler = replace(worker_compiler(task.name), **task.settings)  # type: ignore[type-var]
        if compiler.identity == task.identity:
            return worker_builds(task.limits, task.plainly).compile(compiler, task.shader, task.target)
    return None
