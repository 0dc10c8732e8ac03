"""`shaderblame-offloader` and `shaderblame-api-query`: drop-ins for the tools of offload-test-suite."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from shaderblame import __version__
from shaderblame.cli import guarded
from shaderblame.compilers.validation import DXC_WORKERS, validated
from shaderblame.devices import DeviceSpec, find_device
from shaderblame.devices.vulkan import system_device_names
from shaderblame.devices.workers import DeviceWorkers, run_dispatches
from shaderblame.files import open_text
from shaderblame.formats import container
from shaderblame.formats.offload.arguments import APIS, parse_arguments
from shaderblame.formats.offload.capabilities import print_devices
from shaderblame.formats.offload.errors import Malformed, Refused
from shaderblame.formats.offload.image import png
from shaderblame.formats.offload.lowering import lower, with_contents
from shaderblame.formats.offload.nodes import LARGEST_TEXT
from shaderblame.formats.offload.pipeline import Pipeline
from shaderblame.formats.offload.printer import print_pipeline
from shaderblame.formats.offload.reader import read_pipeline
from shaderblame.formats.offload.transcript import ERROR, failure_report, malformed_report
from shaderblame.isolation import Died, Limits, Workers
from shaderblame.isolation.workers import Worker
from shaderblame.model import Binary, Buffers, Fault, Form, Shader, Target, UsageError, Verdict
from shaderblame.model.devices import DeviceInfo

LIMITS = Limits(seconds=300)
MAGICS = {container.MAGIC: "dx", (0x07230203).to_bytes(4, "little"): "vk"}
TARGETS = {"dx": Target.DXIL, "vk": Target.SPIRV}


def device_names(devices: DeviceWorkers, target: Target) -> Iterator[str]:
    """The devices that could run the binary, in order of preference."""
    if target is Target.DXIL:
        yield "reference"
        return
    yield "vulkan"
    if find_device("vulkan") in devices.infos:  # else the system has no device at all
        with closing(Workers()) as workers, suppress(UsageError, Died):
            yield from (f"vulkan:{name}" for name in workers.call(Limits(), system_device_names))
    yield "lavapipe"


def choose_device(devices: DeviceWorkers, target: Target, options: Namespace) -> DeviceSpec:
    seen, problem = [], None
    for name in device_names(devices, target):
        try:
            seen.append(devices.info(device := find_device(name)).description)
        except UsageError as error:
            problem = error
            continue
        if options.adapter_regex.search(seen[-1]):
            return device
    if problem and not seen:
        raise problem
    raise UsageError(f"no device matches -adapter-regex. There are: {'; '.join(dict.fromkeys(seen))}")


def choose_target(code: bytes, options: Namespace) -> Target:
    own = MAGICS.get(code[:4])
    if not own:
        raise UsageError("Could not identify API to execute provided shader")
    if options.api not in (None, own):
        raise UsageError(f"the shader is for {APIS[own]}, and no {APIS[options.api]} device here runs it")
    if options.warp and own != "dx":
        raise UsageError("WARP required DirectX API")
    print(f"Using {APIS[own]} API", flush=True)
    return TARGETS[own]


def execute(pipeline: Pipeline, code: bytes, options: Namespace) -> Buffers:
    target = choose_target(code, options)
    shader = Shader(options.files[1].name, "", entry=pipeline.entry)
    test = lower(pipeline, shader, target)
    if (binary := validated(Binary(Form(target), code), LIMITS)).flaw:
        raise Fault(Verdict.INVALID, *binary.flaw)
    with closing(DeviceWorkers(LIMITS)) as devices:
        device = choose_device(devices, target, options)
        return devices.on_device(device, run_dispatches, test, {shader.name: binary})


def write_output(pipeline: Pipeline, options: Namespace) -> None:
    if options.image and all(buffer.name != options.image for buffer in pipeline.buffers):
        raise UsageError(f"No descriptor with name {options.image}")
    output = png(pipeline.buffer(options.image)) if options.image else print_pipeline(pipeline).encode()
    if options.output == "-":
        sys.stdout.buffer.write(output)
        sys.stdout.flush()
    else:
        Path(options.output).write_bytes(output)


def offload(words: Sequence[str]) -> str:
    """Run the pipeline, and return the text for stderr, which is empty after a success."""
    try:
        options = parse_arguments(words)
        if len(options.files) < 2:
            raise UsageError("give a pipeline and a compiled shader. See --help.")
        with open_text(options.files[0]) as file:
            pipeline = read_pipeline(file.read(LARGEST_TEXT + 1))
        if len(options.files) > 2:
            raise UsageError(f"the pipeline has one shader, and {len(options.files) - 1} were given")
        contents = execute(pipeline, options.files[1].read_bytes(), options)
        if not (report := failure_report(pipeline, contents)) and not options.quiet:
            write_output(with_contents(pipeline, contents), options)
        return report
    except Malformed as error:
        return malformed_report(error)
    except Fault as fault:
        return f"{ERROR}{fault.verdict}: {fault}\n"
    except Died as death:
        return f"{ERROR}the validator {death}\n"
    except (Refused, UsageError) as error:
        return f"{ERROR}{error}\n"
    except BrokenPipeError:
        raise
    except OSError as error:
        return f"{ERROR}{error.filename}: {error.strerror}\n" if error.filename else f"{ERROR}{error}\n"


def main() -> None:
    def command() -> None:
        Worker.forks = True
        if message := offload(sys.argv[1:]).rstrip("\n"):
            sys.exit(message)
        DXC_WORKERS.close()
        sys.stdout.flush()
        os._exit(0)  # Python's own shutdown would take a tenth of the call

    guarded(command)


def api_query() -> None:
    def command() -> None:
        Worker.forks = True
        ArgumentParser(
            description="List the devices of shaderblame-offloader as api-query does."
        ).parse_args()
        infos: list[DeviceInfo] = []
        with closing(DeviceWorkers()) as devices:
            for target in (Target.DXIL, Target.SPIRV):
                for name in device_names(devices, target):
                    # lavapipe is a download, which a machine with its own driver is spared.
                    if name != "lavapipe" or all(info.target is not target for info in infos):
                        with suppress(UsageError):
                            infos.append(devices.info(find_device(name)))
        print(print_devices(list(dict.fromkeys(infos)), __version__), end="")

    guarded(command)
