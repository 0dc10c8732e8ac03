"""Format a source for people to read."""

import re
from collections.abc import Iterator

from shaderblame.hlsl.source.syntax import BLOCKS, SCOPES_OF_ITEMS, Node, parse
from shaderblame.hlsl.source.tokens import TOKEN, WORD, spaced

INDENT = "  "
SPACED_KEYWORDS = ("if", "for", "while", "switch", "return", "else", "case")
TIGHT_AFTER = ("(", "[", ".", "::", "!", "~")
TIGHT_BEFORE = (")", "]", ".", "::", ",", ";")


def tight_gaps(root: Node) -> Iterator[int]:
    """The offsets of the unwanted spaces that cannot be told from the neighbouring tokens alone."""
    for node in root.walk():
        if node.kind in ("template_argument_list", "template_parameter_list"):
            yield from (node.start - 1, node.start + 1, node.end - 2)
        elif node.kind in ("argument_list", "parameter_list"):
            yield node.start - 1
        elif node.kind == "cast_expression":
            yield node["value"].start - 1
        elif node.kind in ("unary_expression", "update_expression"):
            operand = node["argument"]
            if not operand.text.startswith(("+", "-")):
                yield operand.start - 1 if operand.start > node.start else operand.end
        elif node.kind == "case_statement":
            yield node.source.index(":", node["value"].end if node.get("value") else node.start) - 1


def line_starts(root: Node) -> dict[int, int]:
    """The indentation of each line, by the offset of its first token."""
    starts = {}

    def visit(node: Node, depth: int) -> None:
        lists = node.kind in BLOCKS + SCOPES_OF_ITEMS
        # The members of a short struct or cbuffer fit on its line.
        if not (
            node.parent.kind in ("cbuffer", "struct_specifier") and len(node) < 80 and "{" not in node.inside
        ):
            for child in node.children:
                breaks = (lists and child.role != "value") or (
                    child.hangs and not (node.kind == "else_clause" and child.kind == "if_statement")
                )
                inner = depth + (breaks and node is not root)
                if (breaks and child.text != ";") or (
                    child.kind == "else_clause" and node["consequence"].text[-1:] != "}"
                ):
                    starts[child.start] = inner
                visit(child, inner)
            if lists and node.children and node.text.startswith("{"):
                starts[node.end - 1] = depth
        if node.kind == "function_definition" and node.text.startswith("["):
            starts[node["type"].start] = depth

    visit(root, 0)
    return starts


def formatted(source: str) -> str:
    root = parse(source := spaced(source))
    tight, starts = set(tight_gaps(root)), line_starts(root)
    text, previous = "", ""
    for found in TOKEN.finditer(source):
        token = found[0]
        is_name = WORD.fullmatch(previous) and previous not in SPACED_KEYWORDS
        opens = (token == "(" and is_name) or (token == "[" and (is_name or previous in ("]", ")")))
        if found.start() in starts or "#" in (token[0], previous[:1]):
            gap = "\n" + INDENT * starts.get(found.start(), 0)
        elif (token == "." and previous[:1].isdigit()) or token == previous == ">":
            gap = " "
        elif opens or previous in TIGHT_AFTER or token in TIGHT_BEFORE or found.start() - 1 in tight:
            gap = ""
        else:
            gap = " "
        text, previous = text + gap + token, token
    return re.sub(r"\{ \}", "{}", text.strip()) + "\n"
