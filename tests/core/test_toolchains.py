import os
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import shaderblame, write_test_file

from shaderblame.model import UsageError
from shaderblame.toolchains import dxcompiler, installed, pinned, store


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    """Returns the user's real one."""
    real = store.toolchain_root()
    monkeypatch.setenv("SHADERBLAME_TOOLCHAINS", str(tmp_path / "toolchains"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return real


def test_concurrent_runs_fetch_once():
    fills = []

    def fill(folder):
        fills.append(folder)
        time.sleep(0.2)
        (folder / "tool").touch()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: (store.provide("tool", fill, "") / "tool").exists(), range(4)))
    assert len(fills) == 1


def test_an_interrupted_fetch_starts_afresh():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        store.provide("tool", interrupted, "")
    folder = store.provide("tool", lambda folder: (folder / "whole").touch(), "")
    assert (folder / "whole").exists() and not (folder / "half").exists()


def test_offline_the_error_says_what_to_pass():
    with pytest.raises(UsageError, match=r"(?s)could not fetch dxc.*offline, pass the path of your own dxc"):
        pinned.dxc_library()


def test_on_another_platform_the_error_says_what_to_pass(monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    with pytest.raises(
        UsageError, match=r"x86-64 only\. Instead, use clang-22, or pass the path of your own"
    ):
        pinned.clang("clang-21")


def test_a_wheel_with_another_hash_is_refused(tmp_path):
    name, version = pinned.DXC.wheel.requirement.replace("-", "_").split("==")
    with zipfile.ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
    with pytest.raises(UsageError, match="not the pinned"):
        pinned.dxc_library()


@pytest.mark.skipif(not pinned.folder_name("lavapipe"), reason="lavapipe is not pinned for this platform")
def test_triage_goes_on_where_lavapipe_cannot_be_fetched_into_the_folder(empty_store, tmp_path, monkeypatch):
    with monkeypatch.context() as real:
        real.setenv("SHADERBLAME_TOOLCHAINS", str(empty_store))
        real.delenv("PIP_NO_INDEX")
        pinned.clang("clang-21"), pinned.dxc_library()
    (folder := tmp_path / "toolchains").mkdir()
    for tool in ("clang-21", "dxc"):
        (folder / pinned.folder_name(tool)).symlink_to(empty_store / pinned.folder_name(tool))
    for tool in (
        "lavapipe",
        "spirv-tools",
    ):  # permissions do not stop root, but a folder in the lock's place does
        (folder / f"{pinned.folder_name(tool)}.lock").mkdir()
    with pytest.raises(UsageError, match=r"(?s)cannot write to .*SHADERBLAME_TOOLCHAINS"):
        pinned.lavapipe()
    test = write_test_file(
        tmp_path / "a.test", "select(uint4(0, 1, 2, 3) == x, 7, 9).y", expected=(7, 9, 9, 9)
    )
    done = shaderblame("triage", test, "--compiler=clang-21", "--jobs=1", "--out", tmp_path / "report")
    assert done.returncode in (0, 1) and (tmp_path / "report/triage.json").exists(), done.stderr


def touch(path, age=0):
    path = path.with_name(path.name + installed.SUFFIX)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - age,) * 2)
    return path


def test_the_newest_configuration_of_a_multi_config_build_is_found(tmp_path):
    touch(tmp_path / "build/Release/bin/clang", age=100)
    debug = touch(tmp_path / "build/Debug/bin/clang")
    assert installed.built_program(tmp_path / "build/bin/clang") == debug
    assert installed.compiler_in(tmp_path / "build") == debug
    assert installed.compiler_in(tmp_path) is None


def test_programs_are_found_in_the_sdks(tmp_path, monkeypatch):
    for variable in ("PATH", "VULKAN_SDK", "ProgramFiles", "ProgramFiles(x86)"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    kits = tmp_path / "ProgramFiles(x86)/Windows Kits/10/bin"
    places = [tmp_path / "VULKAN_SDK/Bin", kits / "10.0.26100.0/x64", kits / "10.0.9200.0/x64"]
    assert [touch(place / "dxc") for place in places] == list(installed.programs("dxc"))


def test_the_library_beside_a_users_dxc_reads_dxil_with_no_fetch(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    dxc = touch(tmp_path / "sdk/dxc")
    (library := dxc.with_name("dxcompiler.dll")).touch()
    dxcompiler.offer_library_of(dxc)
    assert dxcompiler.reader_path() == library.resolve()
