"""The baseline of `speed.py`: one process does one compile or one dispatch, as under lit.

It prints the seconds that it worked after its imports, which is about what a native tool would take.
"""

import ctypes
import pickle
import sys
import time
from pathlib import Path

job, folder = sys.argv[1], Path(sys.argv[2])
if job == "compile":
    from shaderblame.toolchains import dxcompiler

    started = time.perf_counter()
    library, source, options = pickle.loads((folder / "compile").read_bytes())
    (folder / "binary").write_bytes(dxcompiler.load(library).compile(source, options).data)
else:
    from shaderblame.devices.vulkan import load_binding
    from shaderblame.model import Binary, Form

    device, test = pickle.loads((folder / "dispatch").read_bytes())
    ctypes.CDLL(str(device.arguments[0]))
    load_binding()
    import shaderblame.devices.vulkan.device  # noqa: F401

    started = time.perf_counter()
    outputs = device.open().run(
        test.dispatches[0], Binary(Form.SPIRV, (folder / "binary").read_bytes()), test.buffers
    )
    assert not any(check.mismatches({**test.buffers, **outputs}) for check in test.checks)
print(time.perf_counter() - started)
