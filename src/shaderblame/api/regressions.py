"""`--since`: which findings are regressions, and the commands that bisect them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from shaderblame.api.job import Job, option_words
from shaderblame.api.options import Name
from shaderblame.compilers import Compiler, find_compiler
from shaderblame.isolation import command_line
from shaderblame.model import UsageError, Verdict
from shaderblame.model.details import FindingDetails
from shaderblame.model.since import SinceRecord
from shaderblame.suites import BUILT_IN
from shaderblame.triage.bisect.git import Repository

BUILD_CLANG = (
    "cmake -S llvm -B build -G Ninja -C clang/cmake/caches/HLSL.cmake -DCMAKE_BUILD_TYPE=Release "
    "&& ninja -C build clang"
)


@dataclass(frozen=True, slots=True)
class Since:
    compiler: Compiler
    repository: Repository | None

    @classmethod
    def of(cls, since: Name | None, repo: Name | None) -> Self | None:
        """Check the options, so that a mistake is reported before any work is done."""
        if since is None:
            if repo is not None:
                raise UsageError("--repo needs --since, the older build to bisect from")
            return None
        try:
            compiler = find_compiler(str(since))
        except UsageError as error:
            raise UsageError(f"--since: {error}") from None
        return cls(compiler, Repository(Path(repo).absolute()) if repo is not None else None)

    def add_bisect_commands(self, job: Job, record: SinceRecord) -> None:
        if not (repository := self.repository) or not record.regressions:
            return
        suites = [suite if suite in BUILT_IN else str(Path(suite).absolute()) for suite in job.suites]
        good = revision_of(self.compiler, repository) or "GOOD-REVISION"
        bad = revision_of(job.compiler, repository) or "HEAD"
        shared = [*option_words(job.options), "--repo", str(repository.folder), "--good", good, "--bad", bad]
        shared += ["--build", BUILD_CLANG, "--compiler", "build/bin/clang"]
        for change in record.regressions:
            words = ["shaderblame", "bisect", *suites, "--name", change.test, "--device", change.device]
            change.bisect = command_line([*words, *shared])


def revision_of(compiler: Compiler, repository: Repository) -> str | None:
    """The commit that its version names, or else its release tag, if the repository has that."""
    commits = re.findall(r"\b[0-9a-f]{12,40}\b", compiler.version)
    tags = [f"llvmorg-{release}" for release in re.findall(r"\d+\.\d+\.\d+", compiler.version)[:1]]
    return next((revision for revision in (*commits, *tags) if repository.has(revision)), None)


def only_regressions(
    all_details: Sequence[FindingDetails], suspect: str, record: SinceRecord
) -> list[FindingDetails]:
    """Drop the findings that a worsened test also shows: the older build's bugs, and the baseline's."""
    passed = {change.test for change in record.regressions if change.before is Verdict.PASS}

    def is_new(details: FindingDetails) -> bool:
        finding = details.finding
        older = finding.compilers.get(record.compiler)
        is_old_bug = bool(older and older.failed) and passed.isdisjoint(finding.tests)
        return finding.compiler in (suspect, None) and not is_old_bug

    return list(filter(is_new, all_details))
