"""Build and bisect commits in a checkout of our own, which only reads the user's repository."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from shaderblame import cache
from shaderblame.isolation import NO_LIMITS, Child
from shaderblame.isolation.watchdog import watched
from shaderblame.model import UsageError
from shaderblame.toolchains.store import cache_root

MARKER = "shaderblame-checkout"
LOG_LINES = 15
SETTINGS = "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", "-c", "core.longpaths=true"
"""Below the cache folder, LLVM's deepest files pass Windows' limit of 260 characters."""
COMMIT = r"[0-9a-f]{40,64}"


@functools.cache
def repository_variables() -> set[str]:
    local = subprocess.run(["git", "rev-parse", "--local-env-vars"], capture_output=True, text=True).stdout
    return set(local.split()) - {"GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"}


def environment() -> dict[str, str]:
    """Under a hook or `git bisect run`, git's variables would point every command at the user's checkout."""
    return {name: value for name, value in os.environ.items() if name not in repository_variables()}


def try_git(folder: Path, *words: str) -> subprocess.CompletedProcess[str]:
    if not shutil.which("git"):
        raise UsageError("git is not on the PATH")
    return subprocess.run(
        ["git", *SETTINGS, "-C", str(folder), *words],
        env=environment() | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def git(folder: Path, *words: str) -> str:
    done = try_git(folder, *words)
    if done.returncode:
        raise UsageError(f"`git {words[0]}` failed in {folder}: {(done.stderr or done.stdout).strip()}")
    return done.stdout.strip()


@dataclass(frozen=True, slots=True)
class Repository:
    """The user's repository, which is only read."""

    folder: Path

    def __post_init__(self) -> None:
        if (done := try_git(self.folder, "rev-parse", "--git-dir")).returncode:
            raise UsageError(f"--repo {self.folder} is no git repository: {done.stderr.strip()}")

    def path(self, name: str) -> Path:
        return (self.folder / git(self.folder, "rev-parse", "--git-path", name)).resolve()

    def commit(self, revision: str) -> str:
        done = try_git(self.folder, "rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        done = try_git(self.folder, "rev-parse", "--verify", "--quiet", f"{done.stdout.strip()}^{{commit}}")
        if done.returncode or not re.fullmatch(COMMIT, done.stdout.strip()):
            raise UsageError(f"unknown revision {revision!r} in {self.folder}")
        return done.stdout.strip()

    def has(self, revision: str) -> bool:
        return not try_git(self.folder, "cat-file", "-e", f"{revision}^{{commit}}").returncode

    def common_ancestors(self, one: str, other: str, most: int) -> list[str]:
        """Their merge base, and then its first parents."""
        base = try_git(self.folder, "merge-base", one, other).stdout.strip()
        return git(self.folder, "rev-list", "--first-parent", f"-{most}", base, "--").split() if base else []

    @property
    def top(self) -> Path:
        return Path(
            try_git(self.folder, "rev-parse", "--show-toplevel").stdout.strip() or self.folder
        ).resolve()

    def relative(self, path: Path) -> Path:
        """An absolute path into the user's checkout means the same place in ours."""
        top, real = self.top, path.parent.resolve() / path.name
        return real.relative_to(top) if path.is_absolute() and real.is_relative_to(top) else path

    def subject(self, commit: str) -> str:
        return git(self.folder, "log", "-1", "--no-show-signature", "--format=%s", commit, "--")


@dataclass(frozen=True, slots=True)
class Checkout:
    """Our own checkout. It is kept, and git touches only the files that change, so builds are incremental."""

    folder: Path
    source: Repository

    @property
    def log(self) -> Path:
        return self.folder / ".git" / "build.log"

    def git(self, *words: str) -> str:
        return git(self.intact_folder(), *words)

    def try_git(self, *words: str) -> subprocess.CompletedProcess[str]:
        return try_git(self.intact_folder(), *words)

    def intact_folder(self) -> Path:
        """Without its own repository, git would work on one further up."""
        if not (self.folder / ".git" / MARKER).exists():
            raise UsageError(f"the build command has removed {self.folder / '.git'}")
        return self.folder

    def build(self, commit: str, command: str) -> str:
        """Check out and build a commit, and return why that failed, or an empty string."""
        return check_out(self.intact_folder(), self.source, commit) or run_build(
            command, self.folder, self.log
        )

    def bisect(self, old: str, new: str, side: Callable[[str], str]) -> list[str]:
        """The first commit that is `new`, or all that could be. `side` says `old`, `new` or `skip`."""
        terms = "--term-old=old", "--term-new=new"
        done = self.try_git("bisect", "start", "--no-checkout", *terms, new, old, "--")
        while True:
            if found := re.search(rf"(?m)^({COMMIT}) is the first '?new'? commit", done.stdout):
                return [found[1]]
            if "skip'ped commits left" in done.stdout:
                candidates = set(re.findall(rf"(?m)^{COMMIT}$", done.stdout))
                history = self.git("rev-list", "--topo-order", "--reverse", new, f"^{old}", "--")
                return [commit for commit in history.split() if commit in candidates]
            if done.returncode:
                raise UsageError(f"git cannot bisect this range: {(done.stderr or done.stdout).strip()}")
            commit = self.git("rev-parse", "BISECT_HEAD")
            done = self.try_git("bisect", side(commit), commit)


def check_out(folder: Path, source: Repository, commit: str) -> str:
    """Check out a commit with the submodules that the user has, from the user's own objects.

    It returns why that failed, or nothing.
    """
    git(folder, "checkout", "--quiet", "--force", "--detach", commit, "--")
    if not (folder / ".gitmodules").exists():
        return ""
    for inner, path in re.findall(rf"(?:^|\0)160000 ({COMMIT}) 0\t([^\0]*)", git(folder, "ls-files", "-sz")):
        if not (source.top / path / ".git").exists():
            continue
        if not (submodule := Repository(source.top / path)).has(inner):
            return f"the submodule in {submodule.folder} lacks commit {inner}. Run `git fetch` there."
        borrow(submodule, folder / path)
        if problem := check_out(folder / path, submodule, inner):
            return problem
    return ""


def run_build(command: str, folder: Path, log: Path) -> str:
    """Run the build command, and return why it failed, or an empty string. It ends when we do."""
    with (
        log.open("wb") as output,
        Child(
            command,
            shell=True,
            cwd=folder,
            env=environment() if shutil.which("git") else None,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        ) as process,
        watched(process.pid, NO_LIMITS),
    ):
        status = process.wait()
    if not status:
        return ""
    last = log.read_bytes()[-4000:].decode(errors="replace").splitlines()[-LOG_LINES:]
    return "\n    ".join([f"the build failed with status {status}", *last])


@contextmanager
def own_checkout(repository: Repository, folder: Path | None) -> Iterator[Checkout]:
    objects = repository.path("objects")
    folder = (folder or cache_root() / "checkouts" / cache.key(objects)[:12]).absolute()
    private = folder / ".git"
    if folder.exists() and not (private / MARKER).exists() and (folder.is_file() or any(folder.iterdir())):
        raise UsageError(
            f"{folder} holds files, and is not a checkout that `bisect` made. Name another folder."
        )
    private.mkdir(parents=True, exist_ok=True)
    (private / MARKER).touch()
    try:
        with FileLock(private / f"{MARKER}.lock", timeout=0):
            borrow(repository, folder)
            yield Checkout(folder, repository)
    except Timeout:
        raise UsageError(
            f"another bisect is using {folder}. Give this one its own with --checkout."
        ) from None


def borrow(repository: Repository, folder: Path) -> None:
    """Make the folder a repository with the same commits, and no copy of them."""
    private = folder / ".git"
    for name in ("index.lock", "HEAD.lock", "config.lock", "shallow"):  # of an interrupted or earlier run
        (private / name).unlink(missing_ok=True)
    hashes = git(repository.folder, "rev-parse", "--show-object-format")
    git(folder, "init", "--quiet", "--template=", f"--object-format={hashes}")
    (private / "objects" / "info" / "alternates").write_bytes(
        os.fsencode(repository.path("objects").as_posix()) + b"\n"
    )
    if (shallow := repository.path("shallow")).exists():
        shutil.copyfile(shallow, private / "shallow")
    # A partial clone fetches files when they are checked out, and submodules have relative addresses.
    wanted = r"^remote\..*\.(url|promisor|partialclonefilter)$|^core\.(autocrlf|eol)$"
    for setting in filter(
        None, try_git(repository.folder, "config", "-z", "--get-regexp", wanted).stdout.split("\0")
    ):
        name, _, value = setting.partition("\n")
        git(folder, "config", "--replace-all", name, value or "true")
