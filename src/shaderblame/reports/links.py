"""Where to try a bug, look for its duplicates, and file it."""

import base64
import json
import re
import shlex
from collections.abc import Sequence
from urllib.parse import quote, urlencode

from shaderblame.compilers.vendors import Vendor
from shaderblame.formats.markdown import spans
from shaderblame.model.findings import Finding, FindingKind

LONGEST_URL = 8000
"""Servers commonly refuse more."""
WORD = re.compile(r"[A-Za-z_][\w-]{3,40}")
WORDS_OF_A_MESSAGE, WORDS_OF_A_TITLE = 4, 2
FILES_AND_MODE = re.compile(r"^\S+( --driver-mode=dxc)?| shader\.hlsl| -F[oc] \S+")


def explorer_link(project: Vendor, source: str, command: Sequence[str]) -> str:
    """A link that opens the shader in Compiler Explorer. Empty if the shader does not fit in one."""
    compiler = {"id": project.explorer_id, "options": FILES_AND_MODE.sub("", shlex.join(command)).strip()}
    state = {"sessions": [{"id": 1, "language": "hlsl", "source": source, "compilers": [compiler]}]}
    encoded = base64.b64encode(json.dumps(state, separators=(",", ":")).encode()).decode()
    link = f"https://godbolt.org/clientstate/{quote(encoded, safe='')}"
    return link if source and command and len(link) <= LONGEST_URL else ""


def search_words(title: str) -> list[str]:
    """The words of a title's code, longest first."""
    words = WORD.findall(" ".join(spans(title)[1::2])) or WORD.findall(title.replace("[HLSL]", ""))
    names = [word for word in words if not word[-1].isdigit()]  # a duplicate may have `int4` for `int2`
    return sorted(dict.fromkeys(names or words), key=len, reverse=True)


def search_link(project: Vendor, finding: Finding) -> str:
    """A search needs every word to match, so it takes few: of the pass, the message, or the title."""
    named_pass = finding.stage if finding.stage not in ("frontend", "optimiser", "backend") else None
    if finding.kind is not FindingKind.MISCOMPILE and finding.signature:
        crashed_in = named_pass if finding.kind is FindingKind.COMPILER_CRASH else None
        words = WORD.findall(crashed_in or max(finding.signature.split(": "), key=len))[:WORDS_OF_A_MESSAGE]
    else:
        words = list(dict.fromkeys([*WORD.findall(named_pass or "")[:1], *search_words(finding.title)]))
        words = words[:WORDS_OF_A_TITLE]
    query = " ".join(filter(None, ["is:issue", project.topic, *words]))
    return f"https://github.com/{project.repository}/issues?{urlencode({'q': query})}"
