"""Code as lines of tokens. The page makes them into text nodes, so no text becomes markup."""

from pygments.lexers import get_lexer_by_name
from pygments.token import Token, is_token_subtype

LONGEST_HIGHLIGHTED = 40_000
CLASSES = {
    Token.Comment.Preproc: "keyword",
    Token.Comment: "comment",
    Token.Keyword.Type: "type",
    Token.Keyword: "keyword",
    Token.Name.Builtin: "call",
    Token.Name.Decorator: "call",
    Token.Name.Label: "call",
    Token.Literal: "literal",
}
Line = list[tuple[str, str]]
"""Pieces, each with its class."""


def highlight(text: str, language: str) -> list[Line]:
    """Each line as (token class, text) pairs. The language `diff` means a diff of LLVM IR."""
    if not language or len(text) > LONGEST_HIGHLIGHTED:
        return [[("", line)] for line in text.split("\n")]
    lexer = get_lexer_by_name("llvm" if language == "diff" else language)
    lines: list[Line] = [[]]
    for _, token, value in lexer.get_tokens_unprocessed(text + "\n"):
        kind = next((kind for parent, kind in CLASSES.items() if is_token_subtype(token, parent)), "")
        for number, piece in enumerate(value.split("\n")):
            if number:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == kind:
                piece = lines[-1].pop()[1] + piece
            if piece:
                lines[-1].append((kind, piece))
    return lines[:-1]
