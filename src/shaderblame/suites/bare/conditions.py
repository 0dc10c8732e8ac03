"""Work out which defines make the preprocessor keep a line.

Engines choose a stage, a kernel or a data type with defines that only their C++ code knows.
"""

import re

from shaderblame.compilers.preprocessor import COMMENT

DIRECTIVE = re.compile(r"(?m)^[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b(.*)")
TERM = re.compile(r"defined\s+([A-Za-z]\w*)|([A-Za-z]\w*)(?:\s*(?:==|>=)\s*(\d+))?")


def without_comments(source: str) -> str:
    """All else keeps its line and its offset."""
    return COMMENT.sub(
        lambda found: found[1] or "\n".join(" " * len(row) for row in found[0].split("\n")), source
    )


def defines_for(code: str, line: int) -> dict[str, str]:
    """The defines that the conditions around a line ask for, but for those that the code sets itself.

    It reads only names that a condition needs defined, true or equal to a number, so the caller must check
    that the line is then kept. The code must have no comments.
    """
    conditions: list[str] = []
    before = "\n".join(code.split("\n", line)[:line])
    for keyword, condition in DIRECTIVE.findall(before):
        if not keyword.startswith("if"):
            del conditions[-1:]
        if keyword != "endif":
            conditions.append("" if keyword in ("ifndef", "else") else condition)
    defines = {}
    for condition in conditions:
        for term in re.sub(r"[()]", " ", condition).partition("||")[0].split("&&"):
            if found := TERM.fullmatch(term.strip()):
                defines[found[1] or found[2]] = found[3] or "1"
    own = set(re.findall(r"#[ \t]*define[ \t]+(\w+)", before))
    return {name: value for name, value in defines.items() if name not in own}
