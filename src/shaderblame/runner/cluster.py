"""A runner whose devices are on Dask workers.

A worker advertises a device as a resource: `dask worker ADDRESS --resources "vulkan=2"`. One that has the
same build of the compiler also makes and compiles generated tests. All other compiles stay here, so a worker
needs only its driver.
"""

import functools
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any, TypeVar

from shaderblame import __version__
from shaderblame.compilers import Compiler, find_compiler
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Case, Features, FixedCase, Result, Shader, Target, UsageError
from shaderblame.model.devices import DeviceInfo
from shaderblame.model.tests import Generated
from shaderblame.progress import say
from shaderblame.runner.runner import Runner, Trial

T = TypeVar("T")
REMOTE = "a Dask worker"
CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
CALLS_A_SLOT = 3  # so that a worker never waits for the network
ATTEMPTS = 3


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
    """A fault is an answer, and not a failed task for Dask to log."""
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


class ClusterRunner(Runner):
    def __init__(self, address: str, jobs: int | None, limits: Limits, on_disk: bool = True) -> None:
        super().__init__(jobs, limits, on_disk)
        try:
            import distributed
        except ImportError:
            raise UsageError("--scheduler needs Dask. Install shaderblame with its [dask] extra.") from None
        self.dask: Any = distributed
        try:
            # A client that fails for want of a certificate hangs, and then prints a traceback.
            tls = self.dask.Security().get_connection_args("client")["ssl_context"]
            if address.startswith("tls://") and not tls:
                raise ValueError("set DASK_DISTRIBUTED__COMM__TLS__CA_FILE and the client's certificate")
            self.client = self.dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {address}: {error}") from None
        self.compile_slots = threading.Semaphore(self.jobs)
        self.interruptions = 0
        self.compiling: dict[tuple[str, str], list[str]] = {}
        """By device and compiler, the workers that have this very build."""
        self.lock = threading.Lock()
        self.jobs = max(self.jobs, CALLS_A_SLOT * sum(self.client.nthreads().values()))

    def close(self) -> None:
        self.client.close()
        super().close()

    def interrupt(self) -> None:
        self.interruptions += 1
        super().interrupt()

    def compile(self, compiler: Compiler, shader: Shader, target: Target, lenient: bool = False) -> Binary:
        with self.compile_slots:
            return super().compile(compiler, shader, target, lenient)

    def run(self, trial: Trial) -> Result:
        is_whole = isinstance(trial.case, Generated) and not trial.baseline and not self.builds.plainly
        if is_whole and self.workers_that_compile(trial.device, [trial.compiler]):
            return self.delegate(trial.device, [trial.compiler], run_whole, trial.case)
        return super().run(trial)

    def delegate(
        self, device: DeviceSpec, compilers: Sequence[Compiler], function: Callable[..., T], *arguments: Any
    ) -> T:
        if not (workers := self.workers_that_compile(device, compilers)):
            return super().delegate(device, compilers, function, *arguments)
        names = [compiler.name for compiler in compilers]
        return self.submit(device, call_with_compilers, (names, function, *arguments), workers)

    def workers_that_compile(self, device: DeviceSpec, compilers: Sequence[Compiler]) -> list[str]:
        """The workers with this device that have these very builds."""
        workers = self.workers_with(device.name) if device.opener == REMOTE else []
        for compiler in compilers if workers else ():
            with self.lock:
                if (key := (device.name, compiler.identity)) not in self.compiling:
                    builds = self.client.run(
                        build_on_worker, compiler.name, workers=self.workers_with(device.name)
                    )
                    self.compiling[key] = [w for w, build in builds.items() if build == compiler.identity]
                    if others := len(builds) - len(self.compiling[key]):
                        say(f"{others} Dask workers lack this build of {compiler.name}, and do not use it.")
            workers = [worker for worker in workers if worker in self.compiling[key]]
        return workers

    def portable(self, case: Case, features: Features) -> Case:
        """A worker does not have the user's own families."""
        return FixedCase(case.name, case.build(features))

    def workers_with(self, name: str) -> list[str]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return [address for address, worker in workers.items() if name in worker["resources"]]

    def info(self, device: DeviceSpec) -> DeviceInfo:
        device = replace(device, step_limit=None, lenient=False)
        if device.opener == REMOTE and device not in self.infos:
            if not (workers := self.workers_with(device.name)):
                raise UsageError(
                    f'no Dask worker has {device.name}. Start one with --resources "{device.name}=1".'
                )
            try:
                answers = self.client.run(describe_worker, device, self.limits, workers=workers)
            except (ImportError, OSError) as error:
                raise UsageError(f"a Dask worker cannot run shaderblame: {error}") from None
            if versions := {version for version, _ in answers.values()} - {__version__}:
                raise UsageError(f"a Dask worker has shaderblame {min(versions)}, and this is {__version__}")
            infos = {info for _, info in answers.values()}
            if len(infos) > 1:
                found = "; ".join(sorted(info.description for info in infos))
                raise UsageError(
                    f"the workers' {device.name} devices differ ({found}). Name each as vulkan:NAME."
                )
            self.infos[device] = infos.pop()
        return super().info(device)

    def on_device(self, device: DeviceSpec, function: Callable[..., T], *arguments: Any) -> T:
        if device.opener != REMOTE:
            return super().on_device(device, function, *arguments)
        return self.submit(device, call_on_device, (function, *arguments))

    def submit(
        self, device: DeviceSpec, function: Callable, arguments: tuple, workers: list[str] | None = None
    ) -> Any:
        # In a partial, Dask does not look inside the arguments.
        task = functools.partial(call_on_worker, device, self.limits, function, arguments)
        for _ in range(ATTEMPTS):
            try:
                future = self.client.submit(
                    task, key=f"dispatch-{uuid.uuid4().hex}", resources={device.name: 1}, workers=workers
                )
                error, value = self.wait(future, device.name)
            except (self.dask.KilledWorker, CancelledError):
                continue  # drivers run in their own processes, so the test did not cause this
            except UsageError:
                raise
            except Exception as lost:  # Dask reports a closed client as a plain Exception
                raise UsageError(
                    f"lost the Dask scheduler: {lost}. Run the command again to resume."
                ) from None
            if error:
                raise error
            return value
        raise UsageError("the Dask cluster keeps losing this work. Run the command again to resume.")

    def wait(self, future: Any, name: str) -> tuple[Exception | None, Any]:
        """Dask gives a lost worker's tasks to another. With no other, it would wait for ever."""
        seconds_without_worker, interruptions = 0, self.interruptions
        while self.interruptions == interruptions:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                seconds_without_worker = 0 if self.workers_with(name) else seconds_without_worker + 1
            if seconds_without_worker > WORKER_WAIT_SECONDS:
                raise UsageError(f"every Dask worker with {name} has gone. Run the command again to resume.")
        raise KeyboardInterrupt
