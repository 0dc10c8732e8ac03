"""A runner whose devices and compilers are on Dask workers.

A worker advertises a device as a resource: `dask worker ADDRESS --resources "vulkan=2"`. Any worker that has
the same build of a compiler also compiles with it. Where none has, this machine compiles, so a worker needs
only its driver.
"""

import functools
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from typing import Any, TypeVar

from shaderblame import __version__
from shaderblame.compilers import Compiler
from shaderblame.devices import DeviceSpec
from shaderblame.isolation import Limits
from shaderblame.model import Case, Features, FixedCase, Result, Shader, Target, UsageError
from shaderblame.model.devices import DeviceInfo
from shaderblame.model.tests import Generated
from shaderblame.progress import say
from shaderblame.runner import dask_tasks as tasks
from shaderblame.runner.builds import Builds, Outcome
from shaderblame.runner.runner import Runner, Trial

T = TypeVar("T")
REMOTE = "a Dask worker"
CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 60
CALLS_A_SLOT = 3  # so that a worker never waits for the network
ATTEMPTS = 3


class ClusterBuilds(Builds):
    """The cache stays on this machine, and the compiler runs on a worker that has the same build."""

    def __init__(self, runner: "ClusterRunner", limits: Limits, on_disk: bool, plainly: bool) -> None:
        super().__init__(limits, on_disk, plainly)
        self.runner = runner

    def compile(self, compiler: Compiler, shader: Shader, target: Target) -> Outcome:
        if (settings := tasks.settings_of(compiler)) is not None:
            name = compiler.name
            task = tasks.CompileTask(
                name, settings, compiler.identity, shader, target, self.limits, self.plainly
            )
            workers = self.runner.workers_with_build(tasks.worker_compiler(name))
            if workers and (
                outcome := self.runner.submit(functools.partial(tasks.compile_on_worker, task), None, workers)
            ):
                return outcome
        with self.runner.compile_slots:
            return super().compile(compiler, shader, target)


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
        self.compiling: dict[str, list[str]] = {}
        """By a compiler's identity, the workers that have that build."""
        self.lock = threading.Lock()
        self.jobs = max(self.jobs, CALLS_A_SLOT * sum(self.client.nthreads().values()))

    def close(self) -> None:
        self.client.close()
        super().close()

    def interrupt(self) -> None:
        self.interruptions += 1
        super().interrupt()

    def new_builds(self, limits: Limits, on_disk: bool, plainly: bool = False) -> Builds:
        return ClusterBuilds(self, limits, on_disk, plainly)

    def run(self, trial: Trial) -> Result:
        is_whole = isinstance(trial.case, Generated) and not trial.baseline and not self.builds.plainly
        if is_whole and self.workers_that_compile(trial.device, [trial.compiler]):
            return self.delegate(trial.device, [trial.compiler], tasks.run_whole, trial.case)
        return super().run(trial)

    def delegate(
        self, device: DeviceSpec, compilers: Sequence[Compiler], function: Callable[..., T], *arguments: Any
    ) -> T:
        if not (workers := self.workers_that_compile(device, compilers)):
            return super().delegate(device, compilers, function, *arguments)
        names = [compiler.name for compiler in compilers]
        return self.submit_to(device, tasks.call_with_compilers, (names, function, *arguments), workers)

    def workers_that_compile(self, device: DeviceSpec, compilers: Sequence[Compiler]) -> list[str]:
        """The workers with this device that have these very builds."""
        workers = self.workers_with(device.name) if device.opener == REMOTE else []
        return [worker for worker in workers if all(worker in self.workers_with_build(c) for c in compilers)]

    def workers_with_build(self, compiler: Compiler) -> list[str]:
        with self.lock:
            if compiler.identity not in self.compiling:
                builds = self.client.run(tasks.build_on_worker, compiler.name, on_error="ignore")
                having = [worker for worker, build in builds.items() if build == compiler.identity]
                self.compiling[compiler.identity] = having
                if others := len(builds) - len(having):
                    say(f"{others} Dask workers lack this build of {compiler.name}, and do not use it.")
            return self.compiling[compiler.identity]

    def portable(self, case: Case, features: Features) -> Case:
        """Build the test here, since a worker does not have the user's own operator families."""
        return FixedCase(case.name, case.build(features))

    def workers_with(self, device: str | None) -> list[str]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        return [address for address, worker in workers.items() if not device or device in worker["resources"]]

    def info(self, device: DeviceSpec) -> DeviceInfo:
        device = replace(device, step_limit=None, lenient=False)
        if device.opener == REMOTE and device not in self.infos:
            if not (workers := self.workers_with(device.name)):
                raise UsageError(
                    f'no Dask worker has {device.name}. Start one with --resources "{device.name}=1".'
                )
            try:
                answers = self.client.run(tasks.describe_worker, device, self.limits, workers=workers)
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
        return self.submit_to(device, tasks.call_on_device, (function, *arguments))

    def submit_to(
        self, device: DeviceSpec, function: Callable, arguments: tuple, workers: list[str] | None = None
    ) -> Any:
        # In a partial, Dask does not look inside the arguments.
        task = functools.partial(tasks.call_on_worker, device, self.limits, function, arguments)
        error, value = self.submit(task, device.name, workers)
        if error:
            raise error
        return value

    def submit(self, task: Callable[[], T], device: str | None, workers: list[str] | None) -> T:
        """A task that needs no device goes to another worker if the chosen ones have gone."""
        placement: dict[str, Any] = {"resources": {device: 1}} if device else {"allow_other_workers": True}
        for _ in range(ATTEMPTS):
            try:
                future = self.client.submit(
                    task, key=f"task-{uuid.uuid4().hex}", workers=workers, **placement
                )
                return self.wait(future, device, workers if device else None)
            except (self.dask.KilledWorker, CancelledError):
                continue  # drivers run in their own processes, so the test did not cause this
            except UsageError:
                raise
            except Exception as lost:  # Dask reports a closed client as a plain Exception
                raise UsageError(
                    f"lost the Dask scheduler: {lost}. Run the command again to resume."
                ) from None
        raise UsageError("the Dask cluster keeps losing this work. Run the command again to resume.")

    def wait(self, future: Any, device: str | None, workers: list[str] | None) -> Any:
        """Dask gives a lost worker's tasks to another. With no other, it would wait for ever."""
        seconds_without_worker, interruptions = 0, self.interruptions
        while self.interruptions == interruptions:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                able = [worker for worker in self.workers_with(device) if not workers or worker in workers]
                seconds_without_worker = 0 if able else seconds_without_worker + 1
            if seconds_without_worker > WORKER_WAIT_SECONDS:
                raise UsageError(
                    f"every Dask worker for {device or 'compiling'} has gone. "
                    "Run the command again to resume."
                )
        raise KeyboardInterrupt
