"""Stand-ins for the `dxc` and `split-file` programs, which no package provides on its own."""

import re
import sys
from pathlib import Path

from shaderblame.toolchains import dxcompiler

tool, *arguments = sys.argv[1:]
if tool == "dxc":
    *options, _, output, source = arguments
    Path(output).write_bytes(dxcompiler.load().compile(Path(source).read_text(), options).data)
else:
    test, folder = map(Path, arguments)
    folder.mkdir(parents=True, exist_ok=True)
    _, *pieces = re.split(r"(?m)^(?:#|//)--- (.*)\n", test.read_text())
    for name, text in zip(pieces[::2], pieces[1::2], strict=True):
        (folder / name).write_text(text)
