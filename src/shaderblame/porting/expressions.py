"""Fixes that spell out what DXC takes an expression to mean."""

import re

from shaderblame.oracle.refusals import INTRINSIC_NAME, LOOP_SCOPE, MISTYPED
from shaderblame.porting.code import Code
from shaderblame.porting.fix import Fix, Maker, hidden, once, together
from shaderblame.porting.meaning import Node, Numeric
from shaderblame.porting.workspace import Edit

CALLS = ("CallExpr", "CXXMemberCallExpr", "CXXOperatorCallExpr")
NEED_BRACKETS = ("BinaryOperator", "CompoundAssignOperator", "ConditionalOperator")
NAMES = ("DeclRefExpr", "MemberExpr", "ImplicitCastExpr")
OPERATOR_NAMES = {
    **{"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"},
    **{
        "&": "bit_and",
        "|": "bit_or",
        "^": "bit_xor",
        "~": "bit_not",
        "<<": "shift_left",
        ">>": "shift_right",
    },
    **{"==": "equal", "!=": "unequal", "<": "less", ">": "greater", "<=": "at_most", ">=": "at_least"},
    **{"&&": "and", "||": "or", "!": "not"},
}
OWN_CANDIDATE = re.compile(r"shader\.hlsl:(\d+):\d+: note: candidate")
NOT_BY_ROWS = ("mul", "transpose", "determinant", "all", "any")


def operation_at(code: Code, token: int) -> Node | None:
    """An error about a call points at its name."""
    if not (node := code.meaning.at(token)):
        return None
    callee = node
    while callee.kind in NAMES and callee.parent:
        if callee.parent.kind in CALLS and callee.parent.children[0] is callee:
            return callee.parent
        callee = callee.parent
    return node


def operands(node: Node) -> list[Node]:
    return node.children[1:] if node.kind in CALLS else node.children


def cast(code: Code, node: Node, type: Numeric | str) -> list[Edit] | None:
    word = code.words[node.first]
    is_number = node.first == node.last and word.isdigit() and not code.token(node.first).from_macro
    if is_number and str(type) in ("float", "uint") and not re.match(r"0\d", word):
        return code.wrap(node.first, node.last, "", ".0f" if str(type) == "float" else "u")
    if node.kind in NEED_BRACKETS:
        return code.wrap(node.first, node.last, f"({type})(", ")")
    return code.wrap(node.first, node.last, f"({type})")


def conversions(code: Code, token: int, message: str) -> Fix | None:
    """DXC's implicit conversions become casts, so that the types fit exactly and pick DXC's overload."""
    node = None if "cannot be narrowed" in message else operation_at(code, token)
    if node and node.parent and ((node.first == token and not node.children) or node.kind == "ParenExpr"):
        node = next((above for above in node.ancestors() if above.kind != "ImplicitCastExpr"), node)
    converted = [
        (operand.written, operand.written.numeric, type)
        for operand in (operands(node) if node else ())
        if (type := operand.numeric) and " lvalue" not in operand.rest and operand.first >= 0
    ]
    plain = [(written, new) for written, old, new in converted if str(old) != str(new)]
    # DXC fits a literal to what it meets. Clang's type for it is usually the same, so these come last.
    literals = [(written, new) for written, old, new in converted if old and old.is_literal]
    others = [(written, new) for written, _, new in converted if written.kind != "CStyleCastExpr"]
    is_mistyped = not (plain or literals)  # then only a cast to an operand's own type can help
    if is_mistyped and not (node and (node.kind in NEED_BRACKETS or " is ambiguous" in message)):
        return None
    return Fix.of(
        *(cast(code, written, type) for written, type in plain or literals or others),
        rule=MISTYPED if is_mistyped else None,
    )


def outer_conversion(code: Code, token: int, message: str) -> Fix | None:
    """The same for the expression as a whole, as in an initialiser, a condition or a `case` label."""
    node = code.meaning.at(token) if re.search(r"conver|narrow|initiali[sz]e", message) else None
    for above in node.ancestors() if node else ():
        if above.kind == "ImplicitCastExpr" and above.numeric and above.numeric != above.written.numeric:
            return Fix.of(cast(code, above.written, above.numeric))
    return None


def by_rows(code: Code, token: int, message: str) -> Fix | None:
    """An operator or an intrinsic on matrices becomes a function that applies it to each row."""
    if not (node := operation_at(code, token)) or not (result := node.numeric) or len(result.shape) < 2:
        return None
    types, operator = [operand.numeric for operand in operands(node)], node.operator
    if not all(type and type.shape == result.shape for type in types):
        return None
    marks = [operand.last + 1 for operand in operands(node)[:-1]]
    if node.kind == "CallExpr" and code.words[token] not in NOT_BY_ROWS and " is ambiguous" not in message:
        what, row = code.words[token], f"{code.words[token]}({', '.join('{}' for _ in types)})"
    elif node.kind == "ConditionalOperator":
        what, row = "select", "select({}, {}, {})"
    elif node.kind == "UnaryOperator" and operator in OPERATOR_NAMES:
        what, row = {"-": "negate"}.get(operator, OPERATOR_NAMES[operator]), operator + "{}"
    elif node.kind == "BinaryOperator" and operator in OPERATOR_NAMES:
        what = OPERATOR_NAMES[operator]
        row = f"{what}({{}}, {{}})" if operator in ("&&", "||") else f"{{}} {operator} {{}}"
    elif node.kind == "CompoundAssignOperator":
        what, row = f"{OPERATOR_NAMES[operator[:-1]]}_assign", f"{{}} {operator[:-1]} {{}}"
    else:
        return None
    name = "_".join(["port", what, *dict.fromkeys(map(str, types))])
    parameters = ", ".join(f"{type} {letter}" for type, letter in zip(types, "abcd", strict=False))
    rows = (row.format(*(f"{letter}[{i}]" for letter in "abcd")) for i in range(int(result.shape[0])))
    value = f"{result}({', '.join(rows)})"
    if node.kind == "CompoundAssignOperator":
        helper = f"{result} {name}(inout {parameters}) {{ a = {value}; return a; }}"
    else:
        helper = f"{result} {name}({parameters}) {{ return {value}; }}"
    if node.kind == "CallExpr":
        edits = code.replace(token, name)
    elif node.kind == "UnaryOperator":
        edits = together([code.replace(node.first, f"{name}("), code.wrap(node.first, node.last, "", ")")])
    else:
        call = code.wrap(node.first, node.last, f"{name}(", ")")
        edits = together([call, *(code.replace(mark, ",") for mark in marks)])
    return Fix.of(edits, helper=once(name, helper))


def over_rows(code: Code, token: int, message: str) -> Fix | None:
    """`any` or `all` of a matrix becomes a function that joins the answers for its rows."""
    word, node = code.words[token], operation_at(code, token)
    if word not in ("any", "all") or not node or node.kind != "CallExpr":
        return None
    if not (type := operands(node)[0].numeric) or len(type.shape) < 2:
        return None
    rows = (f"{word}(a[{i}])" for i in range(int(type.shape[0])))
    name, value = f"port_{word}_{type}", (" || " if word == "any" else " && ").join(rows)
    return Fix.of(
        code.replace(token, name), helper=once(name, f"bool {name}({type} a) {{ return {value}; }}")
    )


def loop_variable(code: Code, token: int, message: str) -> Fix | None:
    """In HLSL 2018, the variable of a `for` loop lives until the end of the block around the loop."""
    use, tree, words = code.meaning.at(token), code.meaning.tree_at(token), code.words
    if not (use and tree and use.variable and message.startswith("use of undeclared identifier")):
        return None
    declaration = next((node for node in tree.walk() if node.address == use.variable), None)
    if (
        not (declaration and declaration.parent and (loop := declaration.parent.parent))
        or loop.kind != "ForStmt"
    ):
        return None
    type_words = range(declaration.first, words.index(words[token], declaration.first))
    type = " ".join(words[at] for at in type_words)
    if words[token - 2 : token + 2] == ["for", "(", words[token], "="]:
        first_use = words[token + 2 : words.index(";", token)]
        if words[token] not in first_use and "," not in first_use:
            return Fix.of(code.replace(token, f"{type} {words[token]}"), rule=LOOP_SCOPE)
    start = loop.first
    while words[start - 1] == "]":  # its attributes
        start = max(at for at in range(start) if words[at] == "[")
    if len(declaration.parent.children) > 1 or not (place := code.outer(start)):
        return None
    indent = code.text(place)[code.text(place).rfind("\n", 0, place.offset) + 1 : place.offset]
    hoisted = Edit(
        *place, place.offset, f"{type} {words[token]};" + (" " if indent.strip() else f"\n{indent}")
    )
    return Fix.of([hoisted], *(code.replace(at, "") for at in type_words), rule=LOOP_SCOPE)


def method_on_copy(code: Code, token: int, message: str) -> Fix | None:
    """Clang calls no method that is not const on a constant, and the methods of its textures are not."""
    node = code.meaning.at(token) if "not marked const" in code.detail(token, message) else None
    call = next((n for n in (node.ancestors() if node else ()) if n.kind == "CXXMemberCallExpr"), None)
    if not (call and call.children[0].children):
        return None
    owner = call.children[0].children[0].written
    if code.words[owner.first : owner.first + 2] == ["(", "("]:  # it has been tried
        return None
    return Fix.of(code.wrap(owner.first, owner.last, f"(({owner.type_name.removeprefix('const ')})", ")"))


def own_name(code: Code, token: int, message: str) -> Fix | None:
    """The user has a function or variable with the name of an intrinsic. DXC prefers one or the other."""
    word, detail = code.words[token], code.detail(token, message)
    if not (message.endswith(f" to '{word}' is ambiguous") and "hlsl_" in detail):
        return None
    rivals = [item for line in OWN_CANDIDATE.findall(detail) if (item := code.items.at(int(line) - 1))]
    if not (rivals and (node := code.meaning.at(token))):
        return None
    if code.meaning.is_declared_in_source(node):
        edits = None if code.words[token - 1] == "::" else code.wrap(token, token, "::")
        return Fix.of(edits, rule=INTRINSIC_NAME)
    reason = "cannot tell this from the intrinsic, which DXC calls"
    return Fix.of(*(hidden(code, item.first, item.last, reason) for item in rivals), rule=INTRINSIC_NAME)


def dimensions(code: Code, token: int, message: str) -> Fix | None:
    """Clang's `GetDimensions` converts no output. A function of ours takes the call, and its outputs do."""
    if "member function for call to 'GetDimensions'" not in message or not (
        call := operation_at(code, token)
    ):
        return None
    if call.kind != "CXXMemberCallExpr" or not (owners := call.children[0].children):
        return None
    if all(str(operand.numeric) == "uint" for operand in operands(call)):  # the overload itself is missing
        return None
    resource = owners[0].written.type_name.removeprefix("const ")
    parameters = [f"{'out ' if ' lvalue' in operand.rest else ''}uint" for operand in operands(call)]
    name = re.sub(r"\W+", "_", f"port_dimensions_{resource}_{len(parameters)}")
    letters = "abcde"[: len(parameters)]
    declared = ", ".join(f"{type} {letter}" for type, letter in zip(parameters, letters, strict=False))
    helper = f"void {name}({resource} r, {declared}) {{ r.GetDimensions({', '.join(letters)}); }}"
    parts = code.wrap(call.first, call.last, f"{name}("), code.replace(token - 1, ", ")
    return Fix.of(*parts, code.replace(token, ""), code.replace(token + 1, ""), helper=once(name, helper))


def atomic_on_component(code: Code, token: int, message: str) -> Fix | None:
    """The vectors of a groupshared variable or a buffer become arrays, whose elements an atomic can take."""
    words = code.words
    items = (item for item in code.items.all if item.names == {words[token]} and not item.is_function)
    if "cannot bind to vector element" not in message or not (item := next(items, None)):
        return None
    if (type := next((at for at in item.outside if re.fullmatch(r"u?int[234]", words[at])), None)) is None:
        return None
    vector, name = words[type], f"port_{words[type]}"
    parts = [code.replace(type, name)]
    for at in (at for at in range(item.last, len(words)) if words[at] == words[token]):
        use = code.meaning.at(at)
        while use and use.parent and not use.numeric:  # up to the element of the array or the buffer
            use = use.parent
        if not (use and (parent := use.parent)):
            return None
        mark, component = words[use.last + 1 : use.last + 3]
        if parent.kind == "BinaryOperator" and parent.operator == "=" and parent.children[0] is use:
            value = parent.children[1]
            parts.append(code.wrap(value.first, value.last, f"({name})({vector})(", ")"))
        elif mark == "[":
            parts.append(code.replace(use.last + 1, ".at["))
        elif mark == "." and len(component) == 1:
            parts.append(code.replace(use.last + 2, f"at[{'xyzwrgba'.index(component) % 4}]"))
        else:
            parts.append(code.wrap(use.first, use.last, f"(({vector})", ")"))
    return Fix.of(*parts, helper=once(name, f"struct {name} {{ {vector[:-1]} at[{vector[-1]}]; }};"))


FIXES: tuple[Maker, ...] = (
    loop_variable,
    method_on_copy,
    dimensions,
    atomic_on_component,
    own_name,
    by_rows,
    over_rows,
    conversions,
    outer_conversion,
)
