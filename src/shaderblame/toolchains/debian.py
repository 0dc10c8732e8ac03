"""Unpack packages from a mirror of Debian's archive, with no apt, no dpkg and no root.

The chain of trust is apt's: a key signs the suite's `InRelease`, which holds the SHA-256 of the package
index, which holds that of each package.
"""

import hashlib
import io
import lzma
import os
import re
import shutil
import subprocess
import tarfile
import urllib.request
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from shaderblame.model import UsageError
from shaderblame.toolchains.store import first_line

MIRROR_VARIABLE, KEYRING_VARIABLE = "SHADERBLAME_DEBIAN_MIRROR", "SHADERBLAME_DEBIAN_KEYRING"
APT_SETTINGS = Path("/etc/apt")
SYSTEM_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
BUNDLED_KEY = Path(__file__).with_name("debian-archive-key.asc")
"""The archive's public key for Debian 13, for systems that have no keyring of Debian's."""
INDEX = "main/binary-amd64/Packages.xz"
TIMEOUT_SECONDS = 60
AR_MAGIC, AR_HEADER_BYTES = b"!<arch>\n", 60
SUITES = "sid", "experimental"
"""In order of preference, since the packages of both are built against sid's libraries."""
LOADER = "lib/ld-linux-x86-64.so.2"
"""In an unpacked folder. Sid's C library works only with its own dynamic loader."""


def settings(pattern: str) -> str:
    """The text of apt's files that match, without comments."""
    texts = (
        path.read_text(errors="replace") for path in sorted(APT_SETTINGS.glob(pattern)) if path.is_file()
    )
    return re.sub(r"(?m)^[ \t]*(?:#|//).*\n?", "", "\n\n".join(texts))


def apt_sources() -> Iterator[str]:
    """The address of each source that has the component `main`, in both of apt's formats."""
    lines = settings("sources.list") + "\n" + settings("sources.list.d/*.list")
    yield from re.findall(r"(?m)^[ \t]*deb\s+(?:\[.*?\]\s+)?(\S+)[ \t]+\S+.*\smain\b", lines)
    for stanza in re.split(r"\n\s*\n", settings("sources.list.d/*.sources")):
        fields = {name.lower(): value.split() for name, value in fields_of(stanza).items()}
        if "main" in fields.get("components", ()) and fields.get("enabled") != ["no"]:
            yield from fields.get("uris", ())


def mirrors() -> list[str]:
    """The one that the user names, or else those of apt's sources that are Debian's own archive."""
    if named := os.environ.get(MIRROR_VARIABLE):
        return [named.rstrip("/")]
    addresses = []
    for source in apt_sources():
        if (listing := Path(source.removeprefix("mirror+file:"))).is_file():
            addresses += re.findall(r"(?m)^\w+://\S+", listing.read_text(errors="replace"))
        else:
            addresses.append(source)
    found = (address.rstrip("/") for address in addresses)
    return list(
        dict.fromkeys(address for address in found if re.fullmatch(r"(?:https?|file):.*/debian", address))
    )


def download(address: str) -> bytes:
    proxies = dict(re.findall(r'Acquire::(https?)::Proxy\s+"(http[^"]+)"', settings("apt.conf.d/*")))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler(proxies | urllib.request.getproxies()))
    with opener.open(address, timeout=TIMEOUT_SECONDS) as response:
        return response.read()


def checked_download(address: str, sha256: str) -> bytes:
    data = download(address)
    if hashlib.sha256(data).hexdigest() != sha256:
        raise OSError(f"{address.rpartition('/')[2]} does not have the SHA-256 that the signed index gives")
    return data


def signed_text(message: bytes) -> str:
    """Only the part that a trusted key has signed."""
    import pysequoia

    named = os.environ.get(KEYRING_VARIABLE)
    keyrings = [Path(named)] if named else [path for path in (BUNDLED_KEY, SYSTEM_KEYRING) if path.exists()]
    keys = [key for keyring in keyrings for key in pysequoia.Cert.split_bytes(keyring.read_bytes())]
    try:
        return (pysequoia.verify(bytes=message, store=lambda _: keys).bytes or b"").decode()
    except RuntimeError:
        raise OSError(f"no trusted key has signed its index ({KEYRING_VARIABLE} names other keys)") from None


def fields_of(stanza: str) -> dict[str, str]:
    return dict(re.findall(r"(?m)^([\w-]+):[ \t]*(.*)", stanza))


def package_index(mirror: str, suite: str) -> bytes:
    release = signed_text(download(f"{mirror}/dists/{suite}/InRelease"))
    if not (entry := re.search(rf"(?m)^ ([0-9a-f]{{64}}) +\d+ {INDEX}$", release)):
        raise OSError(f"its suite {suite} has no packages for x86-64")
    return lzma.decompress(checked_download(f"{mirror}/dists/{suite}/{INDEX}", entry[1]))


class Package(NamedTuple):
    name: str
    version: str
    source: str
    dependencies: tuple[str, ...]
    """Of alternatives, the first."""
    address: str
    sha256: str

    def contents(self) -> tarfile.TarFile:
        """A package is an `ar` archive, one of whose members is a tar file of what it installs."""
        archive, start = checked_download(self.address, self.sha256), len(AR_MAGIC)
        while header := archive[start : start + AR_HEADER_BYTES]:
            start, size = start + AR_HEADER_BYTES, int(header[48:58])
            if header.startswith(b"data.tar"):
                return tarfile.open(fileobj=io.BytesIO(archive[start : start + size]), mode="r|*")
            start += size + size % 2
        raise OSError(f"the package {self.name} holds no files")


class Archive:
    """The packages for x86-64 in the suites sid and experimental of one mirror."""

    def __init__(self, mirror: str) -> None:
        self.mirror = mirror
        self.index = b"\n".join([b"", *(package_index(mirror, suite) for suite in SUITES)])

    def matching(self, pattern: str) -> list[Package]:
        """The packages whose whole name matches."""
        stanzas = re.findall(rf"\n(Package: (?:{pattern})\n(?:.+\n)+)".encode(), self.index)
        return [
            Package(
                fields["Package"],
                fields["Version"],
                fields.get("Source", "").partition(" ")[0],
                tuple(re.findall(r"(?:^|, )([\w.+-]+)", fields.get("Depends", ""))),
                f"{self.mirror}/{fields['Filename']}",
                fields["SHA256"],
            )
            for fields in (fields_of(stanza.decode()) for stanza in stanzas)
        ]

    def package(self, name: str, preferred_version: str = "") -> Package:
        if not (versions := self.matching(re.escape(name))):
            raise OSError(f"the mirror lacks the package {name}")
        return next((package for package in versions if package.version == preferred_version), versions[0])

    def with_libraries(self, names: Iterable[str], preferred_version: str = "") -> list[Package]:
        """These packages, and those of all the shared libraries that they depend on."""
        found: dict[str, Package] = {}
        wanted = list(names)
        while wanted:
            if (name := wanted.pop()) not in found:
                found[name] = self.package(name, preferred_version)
                # Packages named `libc-...` hold data and programs.
                wanted += (each for each in found[name].dependencies if re.match(r"z?lib(?!c-)", each))
        return list(found.values())


def open_archive(wanted: str, instead: str) -> Archive:
    """That of the first mirror that works. The arguments are for the message if none does."""
    reasons = []
    for mirror in mirrors():
        try:
            return Archive(mirror)
        except Exception as error:  # the errors of HTTP, of xz and of a keyring share no base class
            reasons.append(f"{re.sub(r'//.*@', '//', mirror)}: {first_line(error)}")
    raise UsageError(
        f"could not fetch {wanted}: {'; '.join(reasons) or 'apt names no mirror of Debian on this machine'}\n"
        f"Set {MIRROR_VARIABLE} to a mirror that has the suites {' and '.join(SUITES)}, or {instead}."
    )


def place_of_library(member: str) -> str | None:
    found = re.fullmatch(r"usr/lib/x86_64-linux-gnu/([^/]+\.so[.\d]*)", member)
    return f"lib/{found[1]}" if found else None


def unpack(
    packages: Iterable[Package], folder: Path, place_of: Callable[[str], str | None] = place_of_library
) -> None:
    """Write the files to which `place_of` gives a path. By default those are the shared libraries."""

    def extract(package: Package) -> None:
        with package.contents() as archive:
            for member in archive:
                if not (place := place_of(PurePosixPath(member.name).as_posix())):
                    continue
                (path := folder / place).parent.mkdir(parents=True, exist_ok=True)
                if member.issym():
                    path.symlink_to(PurePosixPath(member.linkname).name)
                elif content := archive.extractfile(member):
                    with path.open("wb") as file:
                        shutil.copyfileobj(content, file)
                    path.chmod(0o755)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(extract, packages))


def launcher(folder: Path) -> tuple[str, ...]:
    """The words that, put before a program, make it run with the libraries unpacked in that folder."""
    return str(folder / LOADER), "--library-path", str(folder / "lib")


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{Path(command[0]).name} does not run on this machine: {done.stderr.strip()}")
    return done.stdout
