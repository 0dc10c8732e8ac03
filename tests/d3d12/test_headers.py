"""Our declarations against Microsoft's headers, since vkd3d forgives mistakes that Direct3D does not."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from shaderblame.devices.d3d12 import header, interfaces
from shaderblame.devices.d3d12.com import Interface

DIRECTX = Path("/usr/include/directx")
MINGW = Path("/usr/share/mingw-w64/include")
"""Microsoft's package has no DXGI, so that is checked against MinGW's headers."""
INTERFACES = [kind for kind in vars(interfaces).values() if Interface in getattr(kind, "__bases__", ())]


def c_name(name):
    return name if name.startswith(("D3D_", "DXGI_", "E_")) else f"D3D12_{name}"


def members(kind, path="", start=0):
    """Each member's path and offset, with those of nested structures."""
    for name, member in kind._fields_:
        offset, is_named = start + getattr(kind, name).offset, name != "union"
        if is_named and not name.startswith("_"):
            yield path + name, offset
        if hasattr(member, "_fields_"):
            yield from members(member, f"{path}{name}." if is_named else path, offset)


def claims(is_wanted):
    for name, value in vars(header).items():
        if not name.isupper() or not is_wanted(c_name(name)):
            continue
        if isinstance(value, int):
            yield f"(unsigned){c_name(name)} == {value}u"
        elif hasattr(value, "_fields_"):
            yield f"sizeof({c_name(name)}) == {ctypes.sizeof(value)}"
            yield from (f"offsetof({c_name(name)}, {path}) == {offset}" for path, offset in members(value))
    for kind in INTERFACES:
        if is_wanted(kind.__name__):
            slots = kind.SLOTS | {"Release": kind.RELEASE}
            yield from (
                f"offsetof({kind.__name__}Vtbl, {name}) == 8 * {slot}" for name, slot in slots.items()
            )


def check(command, includes, conditions):
    source = "".join(f"#include <{name}>\n" for name in ("stddef.h", *includes))
    source += "".join(f'_Static_assert({condition}, "");\n' for condition in conditions)
    done = subprocess.run(
        [*command, "-fsyntax-only", "-xc", "-"], input=source, capture_output=True, text=True
    )
    assert done.returncode == 0 and len(conditions) > 10, done.stderr


def is_dxgi(name):
    return "DXGI" in name and "FORMAT" not in name


def declared_id(folder, name):
    text = "".join(
        path.read_text(errors="replace") for path in folder.glob("d[3x][dg]*.h") if path.stem[:4] != "d3d9"
    )
    numbers = re.search(rf"DEFINE_GUID\(IID_{name},([^)]*)\)", text)[1].split(",")
    return "".join(f"{int(n, 16):0{width}x}" for n, width in zip(numbers, (8, 4, 4, *[2] * 8), strict=True))


@pytest.mark.skipif(
    not (DIRECTX.is_dir() and shutil.which("cc")), reason="it needs directx-headers-dev and cc"
)
def test_direct3d_12():
    formats = [f"DXGI_FORMAT_{name} == {value}" for name, value in header.DXGI_FORMATS.items()]
    shared = [
        f"offsetof(D3D12_{kind}, {its}) == offsetof(D3D12_{kind}, {ours})"
        for kind, its, ours in [
            ("TEXTURE_COPY_LOCATION", "SubresourceIndex", "PlacedFootprint.Offset"),
            *(
                ("SHADER_RESOURCE_VIEW_DESC", f"Texture{shape}.MipLevels", "Texture2DArray.MipLevels")
                for shape in ("1D", "1DArray", "2D", "3D", "Cube", "CubeArray")
            ),
            ("SHADER_RESOURCE_VIEW_DESC", "Texture1DArray.ArraySize", "Texture2DArray.ArraySize"),
            ("SHADER_RESOURCE_VIEW_DESC", "TextureCubeArray.NumCubes", "Texture2DArray.ArraySize"),
            ("UNORDERED_ACCESS_VIEW_DESC", "Texture1DArray.ArraySize", "Texture2DArray.ArraySize"),
            ("UNORDERED_ACCESS_VIEW_DESC", "Texture3D.WSize", "Texture2DArray.ArraySize"),
        ]
    ]
    conditions = [*claims(lambda name: not is_dxgi(name)), *formats, *shared]
    check(["cc", "-I/usr/include/wsl/stubs"], ["wsl/winadapter.h", "directx/d3d12.h"], conditions)
    for kind in (kind for kind in INTERFACES if not is_dxgi(kind.__name__)):
        assert declared_id(DIRECTX, kind.__name__) == kind.IID.replace("-", "")


@pytest.mark.skipif(not (MINGW.is_dir() and shutil.which("cc")), reason="it needs mingw-w64-common and cc")
def test_dxgi():
    as_windows = ["-D_WIN32", "-D_WIN64", "-D__MINGW32__", "-fshort-wchar", "-fms-extensions", f"-I{MINGW}"]
    conventions = [f"-D{name}=" for name in ("__cdecl", "__stdcall", "__fastcall", "__declspec(x)")]
    check(["cc", "-w", *as_windows, *conventions], ["dxgi1_4.h"], list(claims(is_dxgi)))
    for kind in (kind for kind in INTERFACES if is_dxgi(kind.__name__)):
        assert declared_id(MINGW, kind.__name__) == kind.IID.replace("-", "")
