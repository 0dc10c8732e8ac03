"""Small test files, and the programs that run them."""

import sysconfig
from pathlib import Path

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.runner import Trial
from shaderblame.suites.offload import OffloadCase

SUITE = Path(__file__).parent / "suite"
SCRIPTS = Path(sysconfig.get_path("scripts"))
OFFLOADER = SCRIPTS / "shaderblame-offloader"
VULKAN, DIRECTX = frozenset({"Vulkan", "DXC"}), frozenset({"DirectX", "DXC"})
NEGATE = (SUITE / "negate.test").read_text()


def edited(*replacements, text=NEGATE):
    for old, new in zip(replacements[::2], replacements[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def case_of(text):
    return OffloadCase("sample.test", "sample", text)


def line_of(text, words):
    return text[: text.index(words)].count("\n") + 1


def run(runner, case, device="reference", compiler="dxc"):
    return runner.run(Trial(case, find_compiler(compiler), find_device(device)))
