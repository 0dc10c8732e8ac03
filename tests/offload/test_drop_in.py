import struct
import subprocess
import sys
import zlib

import pytest
from offload.samples import DIRECTX, NEGATE, OFFLOADER, SCRIPTS, SUITE, case_of, edited

from shaderblame.cli.offloader import offload
from shaderblame.compilers import find_compiler
from shaderblame.model import Target
from shaderblame.suites.offload.script import read_parts


@pytest.fixture
def files(runner, tmp_path):
    def write(text=NEGATE, target=Target.DXIL):
        (shader,) = case_of(text).plan(DIRECTX).shaders
        (tmp_path / "p.yaml").write_text(read_parts(text, "t")["pipeline.yaml"].text)
        (tmp_path / "s.o").write_bytes(runner.compile(find_compiler("dxc"), shader, target).code)
        return [str(tmp_path / "p.yaml"), str(tmp_path / "s.o")]

    return write


def test_real_lit_runs_directx_tests_through_it(tmp_path):
    command = [SCRIPTS / "lit", "-v", "-j2", f"-Dscratch={tmp_path}", SUITE]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (done.stdout.count("PASS: sample"), done.stdout.count("UNSUPPORTED: sample")) == (4, 1)


def test_spirv_runs_on_the_matching_vulkan_device(files):
    command = [OFFLOADER, "--validation-layer", "-adapter-regex=LLVMPIPE", *files(target=Target.SPIRV)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("Using Vulkan API\n---\nShaders:\n  - Stage:           Compute\n")
    assert "    Stride:          4\n    Data:            [ -5, 9 ]\n    OutputProps:\n" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only a forked worker inherits the fault")
def test_a_driver_that_crashes_gives_a_clean_error(files):
    program = """
import ctypes, shaderblame.cli.offloader, shaderblame.devices.vulkan as vulkan
opened = vulkan.open_system
def crashing(name):
    device = opened(name)
    device.run = lambda *arguments: ctypes.string_at(1)
    return device
vulkan.open_system = crashing
shaderblame.cli.offloader.main()
"""
    done = subprocess.run(
        [sys.executable, "-c", program, *files(target=Target.SPIRV)], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "Using Vulkan API\n")
    assert done.stderr == "gpu-exec: error: device-error: the device's process was ended by SIGSEGV\n"


def test_an_error_is_status_one_on_stderr():
    done = subprocess.run([OFFLOADER, "-unknown"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "") and done.stderr.startswith("gpu-exec: error: ")


@pytest.mark.parametrize(
    ("option", "target", "message"),
    [
        ("-adapter-regex=nothing", Target.DXIL, "no device matches"),
        ("-adapter-regex=(", Target.DXIL, "not a regular expression"),
        ("-api=mtl", Target.DXIL, "no Metal device"),
        ("-warp", Target.SPIRV, "WARP required DirectX API"),
    ],
)
def test_options_that_cannot_be_met(files, option, target, message):
    assert message in offload([option, *files(target=target)])


def test_bad_files(files, tmp_path):
    pipeline, shader = files(target=Target.SPIRV)
    code = (tmp_path / "s.o").read_bytes()
    assert "gone: No such file" in offload([pipeline, str(tmp_path / "gone")])
    assert "Could not identify API" in offload([pipeline, pipeline])
    (tmp_path / "s.o").write_bytes(code[:-8])
    assert offload([pipeline, shader]).startswith("gpu-exec: error: invalid: ")
    (tmp_path / "p.yaml").write_text("\nBuffers: []")
    assert offload([pipeline, shader]).startswith("YAML:2:1: error: missing required key 'Shaders'")


def test_a_buffer_as_an_image(files, tmp_path):
    image = "- {Name: Image, Format: Float32, Channels: 3, Data: [1, 0, 0, 0, 0, 2], OutputProps: "
    text = edited("Buffers:\n", f"Buffers:\n  {image}{{Height: 2, Width: 1, Depth: 1}}}}\n")
    assert offload([*files(text), "-r", "Image", "-o", str(tmp_path / "out.png")]) == ""
    png = (tmp_path / "out.png").read_bytes()
    assert struct.unpack(">IIBB", png[16:26]) == (1, 2, 16, 2)
    assert zlib.decompress(png[41:-16]).hex() == "00" + "00000000ffff" + "00" + "ffff00000000"
