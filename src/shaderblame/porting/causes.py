"""From errors to causes: leave out errors that follow from others, and tell bugs from missing features."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from shaderblame.compilers.signatures import generalise
from shaderblame.hlsl.source.formatting import formatted
from shaderblame.hlsl.source.tokens import WORD, tokens
from shaderblame.model import Shader, SourceLine
from shaderblame.model.porting import RefusalKind
from shaderblame.oracle.refusals import Rule, classify
from shaderblame.porting.code import Code
from shaderblame.porting.front_end import Error, FrontEnd, token_lines
from shaderblame.porting.items import Item, Items
from shaderblame.porting.meaning import Meaning

BORROWED_ADVICE = (
    "This build has no HLSL headers of its own, and the borrowed ones may be the cause. "
    "Try a Clang that was built with its headers."
)
PROVEN_ADVICE = "Clang takes the same code on its own, so this is a bug. It is among the findings."
STATEMENT_ENDS = (";", "{", "}")
ENDLESS_BODY = tokens("{ for (;;) { } }")
"""It suits any result type."""
EMPTY_ENTRY = tokens("[numthreads(1, 1, 1)] void port_main() { }")


class Cause(NamedTuple):
    kind: RefusalKind
    name: str
    advice: str


class Obstacle(NamedTuple):
    """One error, and all that is needed to look into it later."""

    cause: Cause
    error: Error
    line: SourceLine | None
    shader: Shader
    """Only its options matter."""
    words: Sequence[str] = ()
    others: Sequence[Error] = ()
    """All the errors of those tokens."""


def cause_of(message: str, detail: str, rule: Rule | None = None) -> Cause:
    if rule:
        return Cause(rule.kind, rule.cause, rule.advice)
    plain = generalise(re.sub(r" \((?:aka|vector of) [^)]*\)", "", message))
    name = message if re.fullmatch(r"[^']*'\w+'", message) else re.sub(r"\b_\b", "...", plain).rstrip("}")
    return Cause(*classify(detail, name))


def obstacle_at(code: Code, error: Error, line: SourceLine | None, rule: Rule | None = None) -> Obstacle:
    quoted = "" if error.token is None else f"\n{code.words[error.token]}"
    first, _, notes = error.detail.partition("\n")
    cause = cause_of(error.message, f"{first}{quoted}\n{notes}", rule)
    if cause.kind is not RefusalKind.INTENDED and code.front_end.is_due_to_headers(error, code.shader):
        cause = Cause(RefusalKind.BORROWED, cause.name, BORROWED_ADVICE)
    return Obstacle(cause, error, line, replace(code.shader, source="", origins=()), code.words, code.errors)


def statement_at(words: Sequence[str], token: int) -> range:
    first = next((at + 1 for at in range(token - 1, -1, -1) if words[at] in STATEMENT_ENDS), 0)
    return range(
        first, next((at for at in range(token, len(words)) if words[at] in STATEMENT_ENDS), token) + 1
    )


def primary_errors(code: Code) -> Iterator[Error]:
    """Without those that may only follow from an earlier one.

    After a declaration that it cannot parse, Clang complains about the rest of it and about each use.
    """
    words, lost, seen = code.words, set[str](), set[int]()
    ruined = set[Item]()
    for error in code.errors:
        if error.token is None or not (item := code.items.at(error.token)):
            if not seen:
                yield error
                seen.add(-1)
            continue
        statement = statement_at(words, error.token)
        is_separate = error.message.startswith(("unknown HLSL semantic", "no template named"))
        follows = (
            statement.start in seen
            or item in ruined
            or lost.intersection(re.findall(r"'(\w+)'", error.message))
        )
        if is_separate or not follows:
            yield error
        seen.add(statement.start)
        if re.match(r"unknown type name|no template named|expected ", error.message):
            declared = (
                at for at in statement[1:-1] if words[at + 1] in ";,:[=)(" and words[at - 1] not in "(=."
            )
            lost.update(filter(WORD.fullmatch, (words[at] for at in declared)))
            if not item.is_function or error.token < item.outside[-1]:
                ruined.add(item)
                lost |= item.names


def minimal_uses(obstacle: Obstacle, front_end: FrontEnd) -> Iterator[list[str]]:
    """The smallest function that has the error's place, and then its whole declaration.

    Each comes with what it needs. Some errors show only in the signature of the entry point.
    """
    words, token = obstacle.words, obstacle.error.token
    items = Items(words)
    if token is None or not (item := items.at(token)):
        return

    def with_needs(place: Item, function: Sequence[str]) -> tuple[bool, list[str]]:
        inner = Items([*items.words_of(other for other in items.all if other.first < place.first), *function])
        needed = inner.needed_by(inner.all[-1:])
        return any(other.names == item.names for other in needed), inner.words_of(needed)

    if function := statement_alone(obstacle, item, token, front_end):
        yield with_needs(item, function)[1]
    entries = (other for other in items.all if other.is_function and obstacle.shader.entry in other.names)
    if (owner := item if item.is_function else next(entries, None)) and token < owner.outside[-1]:
        has_place, stub = with_needs(owner, [*words[owner.first : owner.outside[-1]], *ENDLESS_BODY])
        if has_place:
            yield stub
    yield items.words_of(items.needed_by([item]))


def statement_alone(obstacle: Obstacle, item: Item, token: int, front_end: FrontEnd) -> list[str] | None:
    """A function whose parameters are the local variables of the statement that holds a token."""
    node = Meaning(obstacle.shader, obstacle.words, front_end.limits).at(token) if item.is_function else None
    path = [node, *node.ancestors()] if node else []
    if not path or path[-1].kind != "FunctionDecl" or token < item.outside[-1]:
        return None
    outermost = next(n for n in path if not n.parent or n.parent.kind.endswith(("Stmt", "FunctionDecl")))
    if outermost.parent and outermost.parent.kind in ("DeclStmt", "ReturnStmt"):
        outermost = outermost.parent
    is_simple = outermost.kind in ("DeclStmt", "ReturnStmt") or not outermost.kind.endswith("Stmt")
    if not (is_simple and outermost.parent and outermost.parent.kind == "CompoundStmt"):
        return None  # the error in a condition or a label may come from the statement around it
    words = obstacle.words
    used = {inner.variable: words[inner.last] for inner in outermost.walk() if inner.variable}
    parameters = [
        re.sub(
            r"([^[]*?)(?: ?&?(?:__restrict)?) ?(\[.*)?$",
            rf"\1 {used[local.address]}\2",
            local.type_name,
            count=1,
        )
        for local in path[-1].walk()
        if local.address in used and local.first < outermost.first
    ]
    result = path[-1].type_name.partition(" (")[0] if outermost.kind == "ReturnStmt" else "void"
    head = tokens(f"{result} minimal_use({', '.join(parameters)}) {{")
    body = list(words[outermost.first : outermost.last + 1])
    return [*head, *body, *([] if body[-1] == ";" else [";"]), "}"]


def examined(obstacle: Obstacle, front_end: FrontEnd) -> tuple[Cause, list[str]]:
    """The cause, once a minimal use has been tried, and that use if it tells something."""
    cause, shader = obstacle.cause, obstacle.shader
    is_about_scope = obstacle.error.message.startswith("use of undeclared") and cause.kind is RefusalKind.BUG
    if cause.kind not in (RefusalKind.MISSING, RefusalKind.BUG) or is_about_scope:
        return cause, []
    for words in minimal_uses(obstacle, front_end):
        if Meaning(shader, words, front_end.limits).dump:
            errors = [error for error in front_end.errors(shader, words) if error.token is not None]
            if not errors:
                return Cause(RefusalKind.PROVEN_BUG, cause.name, PROVEN_ADVICE), []
            if any(generalise(error.message) == generalise(obstacle.error.message) for error in errors):
                return cause, words
    return cause, []


def cut_out(obstacle: Obstacle) -> Shader:
    """A shader whose only error is this one: the other declarations with errors are left out."""
    items = Items(obstacle.words)
    own = items.at(obstacle.error.token)
    broken = {item for error in obstacle.others if (item := items.at(error.token))}
    needed = items.needed_by([own] if own else [])
    left_out = set(items.depending_on(item for item in broken if item not in needed))
    words = items.words_of(item for item in items.all if item in needed or item not in left_out)
    profile = f"cs_{obstacle.shader.profile.partition('_')[2]}"
    source = formatted(token_lines([*words, *EMPTY_ENTRY]))
    return replace(obstacle.shader, source=source, defines=(), profile=profile, entry="port_main")
