"""The user's own offloader as a device: the way to Metal, and to Direct3D 12's Agility SDK."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shaderblame.compilers.base import shader_options
from shaderblame.compilers.signatures import abridge, first_error, generalise
from shaderblame.files import read_text
from shaderblame.formats import container
from shaderblame.formats.offload import readback
from shaderblame.formats.offload.arguments import APIS, parse_arguments
from shaderblame.formats.offload.capabilities import read_devices
from shaderblame.formats.offload.errors import Malformed, unsupported
from shaderblame.formats.offload.lifting import Lifted, in_hex, lift, lift_bindings
from shaderblame.formats.offload.pipeline import Pipeline
from shaderblame.formats.offload.printer import write_pipeline
from shaderblame.formats.spirv import without_idle_partitions
from shaderblame.isolation import NO_LIMITS, Died, run_program, split_command_line
from shaderblame.model import (
    Binary,
    Binding,
    Buffers,
    Dispatch,
    Fault,
    Form,
    Kind,
    Shader,
    Target,
    UsageError,
    Verdict,
)
from shaderblame.model.devices import DeviceInfo
from shaderblame.model.lazy import cached_property
from shaderblame.toolchains import dxcompiler

OPTIONS_VARIABLE = "SHADERBLAME_OFFLOADER_OPTIONS"
# Our drop-in says which verdict ended a run.
OWN_VERDICT = re.compile(r"error: (unsupported|undefined|invalid|timeout): (.*)", re.DOTALL)
PROBE = """RWStructuredBuffer<uint> Out : register(u0);
[numthreads(1, 1, 1)] void main() { Out[0] = (uint)((T)Out[0] * (T)Out[1]); }"""
PROBES = {
    ("Half", "Int16"): ("float16_t", "cs_6_2"),
    ("Int64",): ("uint64_t", "cs_6_0"),
    ("Double",): ("double", "cs_6_0"),
    tuple(f"SM_6_{minor}" for minor in range(7)): ("uint", "cs_6_6"),
}


class OffloaderDevice:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.options = split_command_line(os.environ.get(OPTIONS_VARIABLE, ""))
            self.wanted = parse_arguments(self.options)
        except (ValueError, UsageError) as error:
            raise UsageError(f"{OPTIONS_VARIABLE}: {error}") from None

    @cached_property
    def info(self) -> DeviceInfo:
        apis = [APIS[self.wanted.api]] if self.wanted.api else list(APIS.values())
        devices = self.query()
        for api in apis:
            for info in devices:
                is_wanted = api in info.features and self.wanted.adapter_regex.search(info.description)
                if is_wanted and (not self.wanted.warp or "WARP" in info.features):
                    return info
        return self.probe(apis)

    def query(self) -> list[DeviceInfo]:
        for name in (
            self.path.name.replace("offloader", "api-query"),
            f"api-query{self.path.suffix}",
            "api-query",
        ):
            if name != self.path.name and (program := self.path.with_name(name)).is_file():
                with suppress(OSError, Died):
                    return read_devices(run_program([program], NO_LIMITS)[1])
        return []

    def probe(self, apis: list[str]) -> DeviceInfo:
        """Learn what the offloader can do by running small shaders."""
        problems = []
        for api in (api for api in apis if api != "Metal" or len(apis) == 1):
            target = Target.SPIRV if api == "Vulkan" else Target.DXIL
            if problem := self.try_type(target, "uint", "cs_6_0"):
                problems.append(f"{api}: {problem}")
                continue
            found = (names for names, probe in PROBES.items() if not self.try_type(target, *probe))
            features = frozenset({api, "SM_6_0"}.union(*found))
            return DeviceInfo(f"{self.path.name} ({api})", target, features)
        raise UsageError(
            "\n".join([f"{self.path} does not run a trivial shader as an offloader does.", *problems])
        )

    def try_type(self, target: Target, scalar: str, profile: str) -> str | None:
        """What goes wrong, if anything, with a product in this type."""
        flags = ("-enable-16bit-types",) if "16" in scalar else ()
        shader = Shader("probe", PROBE, (("T", scalar),), flags, profile)
        code = dxcompiler.load().compile(shader.source, shader_options(shader, target)).data
        dispatch = Dispatch(shader, (Binding(Kind.RW_STRUCTURED, ("Out",), 0, vulkan_binding=0, stride=4),))
        try:
            outputs = self.run(dispatch, Binary(Form(target), code), {"Out": bytes([6, 0, 0, 0, 7, 0, 0, 0])})
        except Fault as fault:
            return fault.detail
        return None if outputs["Out"][0] == 6 * 7 else "the result is wrong"

    def run(self, dispatch: Dispatch, binary: Binary, buffers: Buffers) -> dict[str, bytes]:
        if binary.form is Form.LLVM_IR:
            raise unsupported("an offloader cannot run LLVM IR: it needs a Clang with the DirectX back end")
        if binary.form is Form.SPIRV and any(binding.vulkan_binding is None for binding in dispatch.bindings):
            raise unsupported("a resource has no Vulkan binding")
        if any(binding.variable for binding in dispatch.bindings):
            raise unsupported("an offloader binds by register: run the files of `shaderblame export` on it")
        own = tuple(binding for binding in dispatch.bindings if binding.buffers[0] in buffers)
        dispatch = replace(dispatch, bindings=own)  # the offloader finds static samplers for itself
        bindings = list(map(in_hex, lift_bindings(dispatch, buffers, {})))
        written = [lifted for lifted in bindings if lifted.binding.kind.writable]
        pipeline = readback.revealing(lift(dispatch, bindings), [lifted.buffer for lifted in written])
        code = (container.signed if binary.form is Form.DXIL else without_idle_partitions)(binary.code)
        try:
            outputs = self.execute(pipeline, code)
            return dict(pair for item in written for pair in unpack(item, outputs[item.buffer.name], buffers))
        except (Malformed, LookupError, OverflowError, ValueError) as error:
            raise unsupported(f"the output of {self.path.name} cannot be read: {error!r}") from None

    def execute(self, pipeline: Pipeline, code: bytes) -> dict[str, readback.Contents]:
        with tempfile.TemporaryDirectory(prefix="shaderblame-", ignore_cleanup_errors=True) as scratch:
            source, shader, printed = (
                Path(scratch) / name for name in ("pipeline.yaml", "shader.o", "out.yaml")
            )
            source.write_text(write_pipeline(pipeline), encoding="utf-8")
            shader.write_bytes(code)
            command: list[str | Path] = [self.path, *self.options, source, shader, "-o", printed]
            try:
                # The main process watches this worker and all that it starts.
                status, messages = run_program(command, NO_LIMITS)
            except Died as death:
                raise Fault(
                    Verdict.DEVICE_ERROR, f"the offloader {death}", f"the offloader {death.reason}"
                ) from None
            if "Test failed:" in messages:
                return readback.from_failures(messages)
            if status:
                raise failure(status, messages.replace(scratch, "."))
            return readback.from_pipeline(read_text(printed) if printed.exists() else messages)


def unpack(lifted: Lifted, output: readback.Contents, buffers: Buffers) -> Iterator[tuple[str, bytes]]:
    for name, data in zip(lifted.binding.buffers, output.entries, strict=True):
        if len(data) != len(lifted.buffer.entries[0]):
            raise ValueError(f"{name} came back with {len(data)} bytes")
        narrow = lifted.narrow(data)[: len(buffers[name])]
        yield name, narrow + buffers[name][len(narrow) :]
    for name, count in zip(lifted.binding.counters, output.counters, strict=True):
        yield name, count.to_bytes(4, "little")


def failure(status: int, messages: str) -> Fault:
    if own := OWN_VERDICT.search(messages):
        return Fault(Verdict(own[1]), own[2].strip(), generalise(own[2].partition("\n")[0]))
    if re.search(r"^YAML:\d+", messages, re.MULTILINE):
        return unsupported(
            f"the offloader does not read our pipeline, and may be too old:\n{abridge(messages)}"
        )
    detail = f"the offloader exited with status {status}\n{abridge(messages)}"
    return Fault(Verdict.DEVICE_ERROR, detail.strip(), generalise(first_error(messages)))
