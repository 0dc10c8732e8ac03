"""The fast path: keep Clang running from one shader to the next, and give it only the headers it needs.

Most of a plain compile is spent starting Clang and parsing `hlsl.h`. A server is one Clang with many inputs.
Each input is a named pipe, so Clang waits there for the next shader, and opens the one after once it has
written the output. Where there are no named pipes, a process takes one shader.
"""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

from shaderblame.compilers.base import OUTPUT, SOURCE, environment, run_compiler, run_in_scratch
from shaderblame.compilers.header_excerpts import Header, header_from
from shaderblame.compilers.signatures import compile_failure
from shaderblame.hlsl.source.directives import sealed
from shaderblame.isolation import Child, Limits
from shaderblame.isolation.watchdog import death, watched
from shaderblame.model import Shader

Job = tuple[str, ...]
"""A `clang -cc1` command with no input and no output."""

INPUTS = 100
IDLE_KEPT = 2 * (os.cpu_count() or 1)
IDLE_SECONDS = 5
DEFAULT_HEADER = "-finclude-default-header"
NOT_FOR_THE_HEADER = ("-S", "-emit-", "-disable-llvm-", "-debug-info-kind", "-fverify-")
"""Prefixes of options that say what to make of the source, and have no bearing on the preprocessor."""


class Server:
    def __init__(self, job: Job) -> None:
        self.job, self.folder = job, Path(tempfile.mkdtemp(dir=POOL.folder()))
        self.inputs = [self.folder / f"{number}.hlsl" for number in range(INPUTS + 1)]
        os.mkfifo(self.inputs[0])
        command = [word for word in job if word != "-disable-free"]
        with (self.folder / "messages").open("wb") as messages:
            self.process = Child(
                [*command, "-x", "hlsl", *(pipe.name for pipe in self.inputs)],
                cwd=self.folder,
                env=environment(self.folder),
                stdin=subprocess.DEVNULL,
                stdout=messages,
                stderr=messages,
            )
        self.used, self.idle_since = 0, 0.0
        self.pipe: int | None = None
        self.released: list[int] = []
        self.reaper = threading.Thread(target=self.release_on_exit, daemon=True)
        self.reaper.start()

    def release_on_exit(self) -> None:
        """Opening a pipe waits for a reader. If Clang dies, this thread opens the other end in its place."""
        self.process.wait()
        with suppress(OSError):
            for pipe in self.inputs[self.used : self.used + 2]:
                with suppress(FileExistsError):
                    os.mkfifo(pipe)
                self.released.append(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK))

    def compile(self, source: str, limits: Limits) -> bytes | None:
        """None if it failed and does not say why."""
        with suppress(FileExistsError):
            os.mkfifo(self.inputs[self.used + 1])
        with watched(self.process.pid, limits):
            pipe = os.open(self.inputs[self.used], os.O_WRONLY) if self.pipe is None else self.pipe
            self.pipe = None
            with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as stream:
                stream.write(source.encode())
            self.pipe = os.open(self.inputs[self.used + 1], os.O_WRONLY)
        outputs = [self.folder / f"{self.used}{suffix}" for suffix in (".ll", ".o")]
        self.used += 1
        if output := next((path for path in outputs if path.exists()), None):
            code = output.read_bytes()
            output.unlink()
            return code
        messages, status = (self.folder / "messages").read_text(errors="replace"), self.process.poll()
        if status and status < 0:
            raise death(status, messages)
        if messages:
            raise compile_failure(status or 1, messages)
        return None

    def close(self) -> None:
        self.process.kill()
        self.reaper.join()
        for descriptor in filter(None, (self.pipe, *self.released)):
            os.close(descriptor)
        shutil.rmtree(self.folder, ignore_errors=True)


class Pool:
    def __init__(self) -> None:
        self.idle: list[Server] = []
        self.scratch: Path | None = None
        self.lock = threading.RLock()
        atexit.register(self.close)

    def folder(self) -> Path:
        with self.lock:
            self.scratch = self.scratch or Path(tempfile.mkdtemp(prefix="shaderblame-"))
            return self.scratch

    def take(self, job: Job) -> Server:
        with self.lock:
            server = next((server for server in reversed(self.idle) if server.job == job), None)
            if server:
                self.idle.remove(server)
        return server or Server(job)

    def give_back(self, server: Server) -> None:
        with self.lock:
            server.idle_since = now = time.monotonic()
            servers = [*self.idle, server]
            useful = [s for s in servers if s.used < INPUTS and now - s.idle_since < IDLE_SECONDS]
            self.idle = useful[-IDLE_KEPT:]
            surplus = [s for s in servers if s not in self.idle]
        for each in surplus:
            each.close()

    def close(self) -> None:
        with self.lock:
            while self.idle:
                self.idle.pop().close()
            if self.scratch:
                shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch = None


POOL = Pool()


@functools.lru_cache(64)
def default_header(job: Job, build: str) -> Header | None:
    """None if this Clang cannot preprocess it."""
    status, output, _ = run_in_scratch([*job, "-E", "-dD", "-o", OUTPUT, "-x", "hlsl", SOURCE], "", Limits())
    return None if status or not output else header_from(output.decode().replace("\r\n", "\n"))


def compile_with(job: Job, build: str, shader: Shader, limits: Limits) -> bytes | None:
    """None where only the plain command can tell. Raises a `Fault`, or `Died`."""
    defines = "".join(f"#define {name} {value}\n" for name, value in shader.defines)
    excerpt = ""
    if DEFAULT_HEADER in job:
        entry = job.index("-hlsl-entry") if "-hlsl-entry" in job else len(job)
        words = (word for word in job[:entry] + job[entry + 2 :] if not word.startswith(NOT_FOR_THE_HEADER))
        if not (header := default_header(tuple(words), build)):
            return None
        excerpt = header.excerpt_for("\n".join([defines, shader.source, *job]))
        job = tuple(word for word in job if word != DEFAULT_HEADER)
    source = excerpt + sealed(f'# 1 "<command line>"\n{defines}# 1 "{SOURCE}"\n{shader.source}')
    if not hasattr(os, "mkfifo"):
        return run_compiler([*job, "-o", OUTPUT, "-x", "hlsl", SOURCE], source, limits)[0]
    server, code = POOL.take(job), None
    try:
        code = server.compile(source, limits)
    finally:
        if code:
            POOL.give_back(server)
        else:
            server.close()  # after an error, Clang writes no more output
    return code
