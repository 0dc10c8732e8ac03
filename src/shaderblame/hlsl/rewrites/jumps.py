"""Replace `break`, `continue` and early `return` with flags."""

from collections.abc import Iterator, Mapping
from functools import partial

from shaderblame.hlsl.rewrites.safety import can_name, is_convergent
from shaderblame.hlsl.rewrites.sites import Site, rewrite
from shaderblame.hlsl.rewrites.text import declared, hints, keyword
from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.syntax import BLOCKS, LOOPS, Node, bare, jumps_to, text_after
from shaderblame.hlsl.source.tokens import Edit

BREAKABLE = (*LOOPS, "switch_statement")


def without_jumps(body: Node, jumps: Mapping[Node, str], flag: str) -> list[Edit]:
    """Edits that replace each jump by its statements, which must set the flag.

    Once the flag is set, inner loops and switches are left, and the rest of the body is skipped.
    """
    edits: list[Edit] = []
    guarded: dict[Node, None] = {}
    left: dict[Node, None] = {}
    for jump, text in jumps.items():
        inner = [node for node in jump.ancestors() if node.kind in BREAKABLE and node in body]
        edits.append(jump.becomes(f"{{ {text} {'break ;' if inner else ''} }}"))
        left |= dict.fromkeys(inner[:-1])
        last = inner[-1] if inner else jump
        for node in (last, *last.ancestors()):
            if node.parent.kind in BLOCKS and node.parent in body and node is not node.parent.children[-1]:
                guarded[node] = None
    # What ends at one place is closed from the inside out.
    closings = [(node, f"if ( {flag} ) break ; }}") for node in left]
    closings += ((node.parent, "}") for node in guarded)
    for node, text in sorted(closings, key=lambda closing: len(closing[0])):
        end = node.end if node in left else node.children[-1].end
        edits.append(Edit(end, end, text))
    edits += (Edit(node.end, node.end, f"if ( ! {flag} ) {{") for node in guarded)
    return edits + [Edit(node.start, node.start, "{") for node in left]


def loop_parts(loop: Node) -> tuple[str, str, str] | None:
    """A loop's initialisation as a statement, its condition, and its update as a statement."""
    condition = bare(loop["condition"])
    if condition.kind == "declaration" or "#" in loop.text:
        return None
    start, update = loop["initializer"].text.removesuffix(";"), loop["update"].text
    return start and f"{start} ;", f"( {condition.text or 'true'} )", update and f"{update} ;"


def with_flags(loop: Node, parts: tuple[str, str, str]) -> list[Edit]:
    start, condition, update = parts
    jumps = {
        jump: "@_skip = true ;" + ("@ = false ;" if jump.kind == "break_statement" else "")
        for jump in jumps_to(loop)
    }
    body = text_after(loop["body"], without_jumps(loop["body"], jumps, "@_skip"))
    start += f"bool @ = {'true' if loop.kind == 'do_statement' else f'( bool ) {condition}'} ;"
    step = f"bool @_skip = false ; {{ {body} }} if ( @ ) {{ {update} @ = ( bool ) {condition} ; }}"
    kept = "" if "unroll" in hints(loop) else hints(loop)
    return [loop.becomes(f"{{ {start} {kept} while ( @ ) {{ {step} }} }}")]


@rewrite(
    "flag-loop-exits",
    "control flow",
    "replacing `break` and `continue` with flags",
    keywords=("break", "continue"),
)
def loop_exits(program: Program) -> Iterator[Site]:
    for loop in program.root.find(*LOOPS):
        if (jumps := jumps_to(loop)) and (parts := loop_parts(loop)) and not is_convergent(program, loop):
            kinds = sorted({keyword(jump) for jump in jumps})
            phrase = f"A loop with `{'` and `'.join(kinds)}`"
            yield Site(loop, " and ".join(kinds), phrase, partial(with_flags, loop, parts))


def with_one_exit(body: Node, returns: list[Node], result: str) -> list[Edit]:
    values = {node: node.children[0].text if node.children else "" for node in returns}
    jumps = {node: f"{'@_result =' if result else ''} {value} ; @ = true ;" for node, value in values.items()}
    text = text_after(body, without_jumps(body, jumps, "@"))
    return [body.becomes(f"{{ bool @ = false ; {result} {text} {'return @_result ;' if result else ''} }}")]


@rewrite(
    "single-exit", "control flow", "replacing early `return` statements with a flag", keywords=("return",)
)
def early_returns(program: Program) -> Iterator[Site]:
    for function in program.functions():
        definition, type = function.declaration, program.declared_type(function)
        body, returns = definition["body"], jumps_to(definition)
        if all(node is body.children[-1] for node in returns) or is_convergent(program, body):
            continue
        is_void = definition["type"].text == "void"
        if is_void or (type.form != "resource" and can_name(program, type, definition)):
            result = "" if is_void else f"{declared(type, '@_result')} ;"
            yield Site(body, "return", "An early `return`", partial(with_one_exit, body, returns, result))
