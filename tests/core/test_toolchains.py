import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from shaderblame.model import UsageError
from shaderblame.toolchains import pinned, store


@pytest.fixture(autouse=True)
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setenv("SHADERBLAME_TOOLCHAINS", str(tmp_path / "toolchains"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))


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
    with zipfile.ZipFile(tmp_path / "compushady_lrtu-0.18.0-py3-none-any.whl", "w") as wheel:
        info = "compushady_lrtu-0.18.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: compushady-lrtu\nVersion: 0.18.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\n")
    with pytest.raises(UsageError, match="not the pinned"):
        pinned.dxc_library()
