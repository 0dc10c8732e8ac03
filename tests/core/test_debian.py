"""Fetching from Debian's archive, against a mirror and a key that the tests make."""

import hashlib
import io
import lzma
import tarfile

import pytest

from shaderblame.model import UsageError
from shaderblame.toolchains import debian, snapshot, store

pysequoia = pytest.importorskip("pysequoia", reason="the snapshot is fetched on Linux only")


def deb(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:xz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    members = {"debian-binary": b"2.0\n", "control.tar.xz": b"odd", "data.tar.xz": data.getvalue()}
    return debian.AR_MAGIC + b"".join(
        f"{name:<48}{len(body):<10}`\n".encode() + body + b"\n" * (len(body) % 2)
        for name, body in members.items()
    )


class Mirror:
    def __init__(self, folder):
        self.folder, self.key = folder, pysequoia.Tsk.generate("archive <archive@example.org>")
        (folder / "pool").mkdir(parents=True)
        (folder / "key").write_bytes(bytes(self.key.extract_certificate()))

    def publish(self, major=25, stamp="20270301120000+0123456789ab"):
        """Its `clang` is a script, and its loader only records how `patchelf` would have been run."""
        version, llvm = f"1:{major}~++{stamp}-1~exp1", f"./usr/lib/llvm-{major}"
        clang = f"#!/bin/sh\necho 'Debian clang version {major}.0.0 (++{stamp})' dxil\n".encode()
        libraries = "./usr/lib/x86_64-linux-gnu"
        experimental = {
            f"clang-{major}": ("libobjc-dev", {f"{llvm}/bin/clang": clang, f"{llvm}/../../../outside": b""}),
            f"llvm-{major}": (
                "",
                {f"{llvm}/bin/{name}": b"" for name in ("opt", "llc", "llvm-reduce", "lli")},
            ),
            f"libllvm{major}": ("libc6 (>= 2.38), libz3 | other", {f"{libraries}/libLLVM.so.{major}.0": b""}),
            f"libclang-cpp{major}": ("", {}),
            f"libclang-common-{major}-dev": ("", {f"{llvm}/lib/clang/{major}/include/hlsl.h": b""}),
        }
        sid = {
            "libc6": ("", {f"{libraries}/ld-linux-x86-64.so.2": b'#!/bin/sh\necho "$@" >> "$0.log"\n'}),
            "libz3": ("libc6", {f"{libraries}/libz3.so.4": b""}),
            "patchelf": ("libc6", {"./usr/bin/patchelf": b""}),
        }
        self.write_suite("sid", sid, "Version: 1")
        self.write_suite("experimental", experimental, f"Source: llvm-toolchain-snapshot\nVersion: {version}")

    def write_suite(self, suite, packages, fields):
        index = ""
        for name, (depends, files) in packages.items():
            (self.folder / f"pool/{name}.deb").write_bytes(content := deb(files))
            index += f"Package: {name}\n{fields}\nDepends: {depends}\nFilename: pool/{name}.deb\n"
            index += f"SHA256: {hashlib.sha256(content).hexdigest()}\n\n"
        (path := self.folder / "dists" / suite / debian.INDEX).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(packed := lzma.compress(index.encode()))
        release = (
            f"Suite: {suite}\nSHA256:\n {hashlib.sha256(packed).hexdigest()} {len(packed)} {debian.INDEX}\n"
        )
        signed = pysequoia.sign(self.key.signer(), release.encode(), mode=pysequoia.SignatureMode.CLEAR)
        (self.folder / "dists" / suite / "InRelease").write_bytes(signed)


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    made = Mirror(tmp_path / "debian")
    made.publish()
    monkeypatch.setenv(debian.MIRROR_VARIABLE, made.folder.as_uri())
    monkeypatch.setenv(debian.KEYRING_VARIABLE, str(made.folder / "key"))
    monkeypatch.setenv("SHADERBLAME_TOOLCHAINS", str(tmp_path / "toolchains"))
    return made


def test_a_snapshot_of_any_major_version_is_unpacked_with_its_libraries(mirror):
    folder = snapshot.folder_of("clang-snapshot")
    assert folder.name == "clang-snapshot-20270301-0123456"
    assert {path.relative_to(folder).as_posix() for path in folder.glob("*/**/*") if path.is_file()} == {
        *(f"bin/{name}" for name in ("clang", "opt", "llc", "llvm-reduce", "patchelf")),
        *("lib/libLLVM.so.25.0", "lib/libz3.so.4", "lib/clang/25/include/hlsl.h"),
        *(debian.LOADER, f"{debian.LOADER}.log"),
    }
    assert (
        f"--set-interpreter {folder / debian.LOADER} {folder}/bin/llc"
        in (folder / f"{debian.LOADER}.log").read_text()
    )


def test_a_build_stays_until_a_newer_one_is_asked_for_and_then_keeps_its_name(mirror):
    old = snapshot.folder_of("clang-snapshot")
    with pytest.raises(UsageError, match="needs two builds"):
        snapshot.folder_of("clang-snapshot-previous")
    mirror.publish(26, "20270901120000+fedcba987654")
    assert snapshot.folder_of("clang-snapshot") == old
    new = snapshot.folder_of("clang-snapshot-latest")
    assert new.name == "clang-snapshot-20270901-fedcba9" and snapshot.folder_of("clang-snapshot") == new
    for name in (old.name, "clang-snapshot-20270301", "clang-snapshot-previous"):
        assert snapshot.folder_of(name) == old
    with pytest.raises(UsageError, match=f"never fetched, and the mirror now has {new.name}"):
        snapshot.folder_of("clang-snapshot-20200101")


@pytest.mark.parametrize(
    ("damaged", "words"),
    [
        ("pool/libz3.deb", "libz3.deb does not have the SHA-256"),
        (f"dists/sid/{debian.INDEX}", "Packages.xz does not have the SHA-256"),
        ("dists/experimental/InRelease", "no trusted key has signed"),
    ],
)
def test_nothing_that_the_signature_does_not_cover_is_used(mirror, damaged, words):
    path = mirror.folder / damaged
    path.write_bytes(
        path.read_bytes().replace(b"Suite: ", b"Suite: x") if "InRelease" in damaged else b"other"
    )
    with pytest.raises(UsageError, match=words):
        snapshot.folder_of("clang-snapshot")
    assert not snapshot.fetched()


def test_an_index_signed_by_another_key_is_refused(mirror, monkeypatch):
    monkeypatch.delenv(debian.KEYRING_VARIABLE)
    with pytest.raises(UsageError, match="no trusted key has signed"):
        snapshot.folder_of("clang-snapshot")


def test_a_mirror_with_no_snapshot_says_so(mirror):
    mirror.write_suite("experimental", {}, "")
    with pytest.raises(UsageError, match="the mirror has no llvm-toolchain-snapshot"):
        snapshot.folder_of("clang-snapshot")
    assert not store.toolchain_root().exists()


def test_mirrors_come_from_apts_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(debian, "APT_SETTINGS", tmp_path)
    monkeypatch.delenv(debian.MIRROR_VARIABLE, raising=False)
    with pytest.raises(UsageError, match=f"(?s)apt names no mirror.*Set {debian.MIRROR_VARIABLE}"):
        debian.open_archive("clang-snapshot", "")
    (tmp_path / "sources.list.d").mkdir()
    (tmp_path / "listed").write_text("https://c.example/debian\n")
    (tmp_path / "sources.list").write_text(
        "# deb http://commented.example/debian stable main\n"
        "deb [arch=amd64 signed-by=/key] http://a.example/debian/ stable main contrib\r\n"
        "deb http://a.example/debian-security stable-security main\n"
        "deb https://vendor.example/linux/debian bookworm stable\n"
    )
    (tmp_path / "sources.list.d/debian.sources").write_text(
        "Types: deb\n# a comment\nURIs: http://b.example/debian\nComponents: main\n\n"
        "URIs: http://off.example/debian\nComponents: main\nEnabled: no\n\n"
        f"URIs: mirror+file:{tmp_path}/listed\nComponents: main\n"
    )
    assert debian.mirrors() == [
        "http://a.example/debian",
        "http://b.example/debian",
        "https://c.example/debian",
    ]
