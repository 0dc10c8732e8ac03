"""Where to try a bug, look for its duplicates, and file it."""

import base64
import json
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, urlencode

from shaderblame.formats.markdown import spans
from shaderblame.model.findings import Finding, FindingKind

LONGEST_URL = 8000
"""Servers commonly refuse more."""
WORD = re.compile(r"[A-Za-z_][\w-]{3,40}")
WORDS_OF_A_MESSAGE, WORDS_OF_A_TITLE = 4, 2
FILES_AND_MODE = re.compile(r"^\S+( --driver-mode=dxc)?| shader\.hlsl| -F[oc] \S+")


class Project(NamedTuple):
    name: str
    repository: str
    explorer_id: str
    topic: str
    """Narrows a search, in a tracker that is about other things too."""

    @property
    def new_issue(self) -> str:
        return f"https://github.com/{self.repository}/issues/new"


CLANG = Project("Clang", "llvm/llvm-project", "hlsl_clang_trunk", "HLSL")
DXC = Project("DXC", "microsoft/DirectXShaderCompiler", "dxc_trunk", "")


def project_of(command: Sequence[str], version: str) -> Project:
    """Without a command, as for prebuilt shaders, the version may tell."""
    return DXC if (command[0] == "dxc" if command else version.startswith("DXC")) else CLANG


def explorer_link(project: Project, source: str, command: Sequence[str]) -> str:
    """Empty where the shader does not fit in a link."""
    compiler = {"id": project.explorer_id, "options": FILES_AND_MODE.sub("", shlex.join(command)).strip()}
    state = {"sessions": [{"id": 1, "language": "hlsl", "source": source, "compilers": [compiler]}]}
    encoded = base64.b64encode(json.dumps(state, separators=(",", ":")).encode()).decode()
    link = f"https://godbolt.org/clientstate/{quote(encoded, safe='')}"
    return link if source and command and len(link) <= LONGEST_URL else ""


def telling_words(title: str) -> list[str]:
    words = WORD.findall(" ".join(spans(title)[1::2])) or WORD.findall(title.replace("[HLSL]", ""))
    names = [word for word in words if not word[-1].isdigit()]  # a duplicate may have `int4` for `int2`
    return sorted(dict.fromkeys(names or words), key=len, reverse=True)


def search_link(project: Project, finding: Finding) -> str:
    """A tracker wants every word, so this takes few: of the pass, the message, or the title's code."""
    named_pass = finding.stage if finding.stage not in ("frontend", "backend") else None
    if finding.kind is not FindingKind.MISCOMPILE and finding.signature:
        crashed_in = named_pass if finding.kind is FindingKind.COMPILER_CRASH else None
        words = WORD.findall(crashed_in or max(finding.signature.split(": "), key=len))[:WORDS_OF_A_MESSAGE]
    else:
        words = [*WORD.findall(named_pass or "")[:1], *telling_words(finding.title)][:WORDS_OF_A_TITLE]
    query = " ".join(filter(None, ["is:issue", project.topic, *words]))
    return f"https://github.com/{project.repository}/issues?{urlencode({'q': query})}"
