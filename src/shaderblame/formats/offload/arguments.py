"""The offloader's command line."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from shaderblame import __version__
from shaderblame.model import UsageError

APIS = {"dx": "DirectX", "mtl": "Metal", "vk": "Vulkan"}
SWITCHES = {
    "quiet": "do not print the pipeline",
    "warp": "use the software device for DirectX, which is the only one here",
    "debug-layer": "accepted; the reference device always checks",
    "validation-layer": "accepted; shaders are always validated",
}


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(message)


def adapter_pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def parse_arguments(words: Sequence[str]) -> Namespace:
    parser = Parser(
        "shaderblame-offloader",
        usage="%(prog)s [options] PIPELINE.yaml SHADER.o",
        description="A drop-in for LLVM's offloader: DXIL runs on the reference device, SPIR-V on Vulkan.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("files", nargs="*", type=Path, help="the pipeline, then the compiled shader")
    add("-api", "--api", choices=APIS, help="by default, the one that the shader was compiled for")
    add(
        "-adapter-regex",
        "--adapter-regex",
        type=adapter_pattern,
        default="",
        metavar="RE",
        help="the first device that matches",
    )
    add("-o", "--o", dest="output", default="-", metavar="FILE", help="where the pipeline or image goes")
    add("-r", "--r", dest="image", metavar="BUFFER", help="write this buffer as a PNG image")
    for name, meaning in SWITCHES.items():
        add(f"-{name}", f"--{name}", action="store_true", help=meaning)
    add("-version", "--version", action="version", version=f"%(prog)s {__version__}")
    return parser.parse_intermixed_args(words)
