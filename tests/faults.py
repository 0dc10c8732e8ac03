"""Faults to inject: real compilers and devices, each with one thing wrong."""

import ctypes
import os
import re
import signal
import time
from dataclasses import dataclass, fields, replace
from pathlib import Path

from shaderblame import cache
from shaderblame.compilers.clang import Clang
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.devices.base import DeviceLost
from shaderblame.model import Verdict


class Sabotaged:
    """A compiler that reads `old` as `new`, in the named shaders or in all."""

    def __init__(self, compiler, *edits, shaders=None):
        self.compiler, self.edits, self.shaders = compiler, edits, shaders
        self.name, self.version, self.features = "sabotaged", "sabotaged 1.0", compiler.features
        self.vendor = compiler.vendor
        self.identity = cache.key(compiler.identity, edits, shaders)
        self.from_source = True

    def command(self, shader, target):
        return self.compiler.command(shader, target)

    def compile(self, shader, target, limits):
        if self.shaders is None or shader.name in self.shaders:
            for old, new in self.edits:
                shader = replace(shader, source=shader.source.replace(old, new))
        return self.compiler.compile(shader, target, limits)


@dataclass(frozen=True, slots=True)
class BrokenPass(Clang):
    """A Clang in which the first run of one pass turns the constant 1000 into 1001."""

    broken: str = ""

    def verified(self, shader, target, limits, quickly):
        binary = Clang.verified(self, shader, target, limits, quickly)
        if "-disable-llvm-passes" in self.options or self.stop:
            return binary
        if self.pass_limit is not None:
            runs = replace(self, pass_limit=None).passes(shader, target, limits)
            if self.broken not in [run.name for run in runs[: self.pass_limit]]:
                return binary
        return replace(binary, code=binary.code.replace(b" 1000", b" 1001"))


class Misbehaving:
    """Lavapipe, but a shader's name can make it fail as drivers do."""

    def __init__(self, marks):
        self.device = find_device("lavapipe").open()
        self.info, self.marks = self.device.info, Path(marks)

    def first_time(self, name):
        first = not (self.marks / name).exists()
        (self.marks / name).touch()
        return first

    def run(self, dispatch, binary, buffers):
        name = dispatch.shader.name
        if name == "crash":
            ctypes.string_at(1)
        if name == "hang":
            time.sleep(1000)
        if name == "greedy":
            self.hoard = []
            while True:
                self.hoard.append(b"x" * (8 << 20))
                time.sleep(0.005)
        if name == "lost" or (name == "reset" and self.first_time(name)):
            self.device = None
            raise DeviceLost(Verdict.DEVICE_ERROR, "lost")
        if name == "hounded" or (name == "killed" and self.first_time(name)):
            os.kill(os.getpid(), signal.SIGKILL)
        if name == "buggy":
            raise KeyError("a gap of our own")
        written = self.device.run(dispatch, binary, buffers)
        if name == "flaky" and self.first_time(name):
            return {name: bytes(len(data)) for name, data in written.items()}
        return written


def misbehaving_device(marks):
    return DeviceSpec("misbehaving", "faults:Misbehaving", (str(marks),))


def without_int64():
    device = find_device("lavapipe").open()
    device.context.flags.remove("shaderInt64")
    return device


@dataclass(frozen=True)
class EditedOutput(Clang):
    """A Clang whose optimised IR gets one edit: a regular expression and its replacement."""

    edit: tuple[str, str] = ("", "")

    def verified(self, shader, target, limits, quickly):
        binary = Clang.verified(self, shader, target, limits, quickly)
        if "-disable-llvm-passes" in self.options or self.stop or self.pass_limit == 0:
            return binary
        return replace(binary, code=re.sub(*self.edit, binary.code.decode()).encode())


def with_edited_output(clang, pattern, replacement):
    given = {field.name: getattr(clang, field.name) for field in fields(clang)}
    return EditedOutput(**given | {"build": cache.key(pattern, replacement)}, edit=(pattern, replacement))
