"""A parsed shader: the types of its expressions, and what they write. Any answer may be `UNKNOWN`."""

import functools
import operator
import re
from dataclasses import replace

from shaderblame.hlsl import intrinsics
from shaderblame.hlsl.source.symbols import Sort, Symbol, Symbols
from shaderblame.hlsl.source.syntax import (
    LITERALS,
    Node,
    arguments,
    bare,
    callee,
    is_expression,
    parse,
    receiver,
)
from shaderblame.hlsl.types import (
    BOOL,
    RESOURCES,
    UINT,
    UNKNOWN,
    Type,
    common_type,
    integer_value,
    literal_type,
    numeric_type,
)

COMPARISONS = ("==", "!=", "<", ">", "<=", ">=", "&&", "||")
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}


class Program:
    def __init__(self, source: str) -> None:
        self.source, self.root = source, parse(source)
        self.types: dict[Node | Symbol, Type] = {}

    @functools.cached_property
    def symbols(self) -> Symbols:
        return Symbols(self.root)

    @functools.cached_property
    def expressions(self) -> list[Node]:
        """Those that are evaluated as the shader runs, outermost first."""
        found, pending = [], [self.root]
        while pending:
            node = pending.pop()
            constant = node.role == "size" or (node.role == "value" and node.parent.kind == "case_statement")
            if not constant and node.kind not in ("template_argument_list", "enumerator", "bitfield_clause"):
                found += [node] * is_expression(node)
                pending += reversed(node.children)
        return found

    def functions(self) -> list[Symbol]:
        return [s for s in self.symbols.sorted(Sort.FUNCTION) if s.declaration.kind == "function_definition"]

    def function(self, name: str) -> Symbol | None:
        return next((symbol for symbol in self.functions() if symbol.name == name), None)

    def parameters(self, function: Symbol) -> list[Symbol]:
        return [symbol for node in function.parameters if (symbol := self.symbols.of(node))]

    def callees(self, call: Node) -> list[Symbol]:
        """The user's functions that a call can mean: just one, if the types of the arguments decide."""
        named = [s for s in self.symbols.meanings.get(callee(call), ()) if s.sort is Sort.FUNCTION]
        named = [symbol for symbol in named if symbol.declaration.get("body")]
        if len(named) > 1 and (owner := receiver(call)):
            named = [symbol for symbol in named if symbol in self.members(self.type_of(owner))] or named
        return named if len(named) < 2 else [s for s in named if self.fits_exactly(call, s)] or named

    def fits_exactly(self, call: Node, function: Symbol) -> bool:
        given = [replace(self.type_of(argument), literal=False) for argument in arguments(call)]
        return given == [self.declared_type(parameter) for parameter in self.parameters(function)]

    def members(self, type: Type) -> list[Symbol]:
        """A struct's fields and methods, inherited ones first."""
        structs = (s.declaration for s in self.symbols.sorted(Sort.TYPE) if s.name == type.name)
        if not (struct := next((node for node in structs if node.get("body")), None)):
            return []
        bases = (base for clause in struct.find("base_class_clause") for base in clause.children)
        inherited = [m for base in bases if base.text != type.name for m in self.members(Type(base.text))]
        return inherited + [s for s in self.symbols.all if s.item.parent is struct["body"]]

    def constant(self, node: Node) -> int | None:
        node = bare(node)
        if node.kind == "binary_expression" and node.operator in ARITHMETIC:
            left, right = self.constant(node["left"]), self.constant(node["right"])
            return ARITHMETIC[node.operator](left, right) if left is not None and right else None
        if (symbol := self.symbols.meaning(node)) and "const" in symbol.qualifiers:
            return self.constant(value) if (value := symbol.value) and value.end < node.start else None
        return {"true": 1, "false": 0}.get(node.text, integer_value(node.text))

    def named_type(self, node: Node) -> Type:
        if node.kind in ("type_descriptor", "qualified_identifier"):
            return self.named_type(node.get("type") or node["name"])
        name, given = (node.get("name") or node).text, node["arguments"].children
        if name in ("vector", "matrix") and given:
            shape = tuple(self.constant(size.get("type") or size) or 0 for size in given[1:])
            return Type(self.named_type(given[0]).name, shape) if all(shape) else UNKNOWN
        if name in RESOURCES:
            return Type(name, element=self.named_type(given[0]) if given else None)
        if symbol := self.symbols.meaning(node):
            if symbol.declaration.kind in ("type_definition", "alias_declaration"):
                return self.declared_type(symbol) if symbol.declaration.end <= node.start else UNKNOWN
            kinds = {"struct_specifier": Type(name), "enum_specifier": Type("int")}
            return kinds.get(symbol.declaration.kind, UNKNOWN)
        return numeric_type(name) or UNKNOWN

    def declared_type(self, symbol: Symbol) -> Type:
        if symbol not in self.types:
            self.types[symbol] = self.read_type(symbol)
        return self.types[symbol]

    def read_type(self, symbol: Symbol) -> Type:
        """Of a function, what it returns."""
        if symbol.declaration.kind == "enumerator":
            return Type("int")
        type, lengths = self.named_type(symbol.declaration["type"]), []
        for node in symbol.identifier.ancestors():
            if node.kind != "array_declarator":
                break
            lengths.append(self.constant(node["size"]) or 0)
        return replace(type, lengths=(*lengths, *type.lengths))

    def type_of(self, node: Node) -> Type:
        if node not in self.types:
            self.types[node] = self.infer(node)
        return self.types[node]

    def infer(self, node: Node) -> Type:
        match node.kind:
            case "number_literal":
                return literal_type(node.text)
            case "true" | "false":
                return BOOL
            case "identifier" | "qualified_identifier" if symbol := self.symbols.meaning(node):
                return self.declared_type(symbol)
            case "parenthesized_expression" if node.children:
                return self.type_of(node.children[0])
            case "cast_expression":
                return UNKNOWN if node["type"].get("declarator") else self.named_type(node["type"])
            case "unary_expression" if node.operator == "!":
                return self.type_of(node["argument"]).of("bool")
            case "unary_expression" | "update_expression":
                return self.type_of(node["argument"])
            case "assignment_expression":
                return self.type_of(node["left"])
            case "conditional_expression":
                return common_type([self.type_of(node["consequence"]), self.type_of(node["alternative"])])
            case "binary_expression":
                left = self.type_of(node["left"])
                common = common_type([left, self.type_of(node["right"])])
                if node.operator in COMPARISONS:
                    return common.of("bool")
                if node.operator in ("<<", ">>") and not left.literal:
                    return common.of(left.name)
                return common.of("int") if common.name == "bool" else common
            case "subscript_expression":
                return self.type_of(node["argument"]).indexed()
            case "field_expression":
                return self.field_type(self.type_of(node["argument"]), node["field"].text)
            case "call_expression":
                return self.call_type(node)
        return UNKNOWN

    def field_type(self, owner: Type, name: str) -> Type:
        if owner.numeric:
            count = name.count("_") or len(name)
            return Type(owner.name, (count,) if count > 1 else ())
        members = (member for member in self.members(owner.element or owner) if member.name == name)
        return next(map(self.declared_type, members), UNKNOWN)

    def call_type(self, call: Node) -> Type:
        if results := {self.declared_type(function) for function in self.callees(call)}:
            return results.pop() if len(results) == 1 else UNKNOWN
        name = callee(call)
        if (owner := receiver(call)) and (load := re.fullmatch(r"Load(\d?)|Consume", name.text)):
            if given := name.parent["arguments"].children:
                return self.named_type(given[0])
            return self.type_of(owner).element or (Type("uint", (int(load[1]),)) if load[1] else UINT)
        if (constructed := self.named_type(call["function"])).numeric:
            return constructed
        return intrinsics.result_type(name.text, [self.type_of(argument) for argument in arguments(call)])

    def is_intrinsic(self, call: Node) -> bool:
        name = callee(call)
        is_type = numeric_type(name.text) or name.text in ("vector", "matrix")
        return not is_type and not self.symbols.meanings.get(name)

    def is_constant(self, node: Node) -> bool:
        """Whether it is a plain number, vector or matrix."""
        if node.kind == "call_expression":
            return bool(numeric_type(node["function"].text)) and all(map(self.is_constant, arguments(node)))
        if node.kind == "cast_expression" or (node.kind == "unary_expression" and node.operator == "-"):
            return self.type_of(node).numeric and self.is_constant(node.children[-1])
        return node.kind in LITERALS

    def wanted_type(self, node: Node) -> Type:
        """What an expression is converted to by the place in which it stands."""
        parent = node.parent
        if parent.kind == "cast_expression" or (
            parent.kind == "assignment_expression" and node.role == "right"
        ):
            return self.type_of(parent)
        if parent.kind == "subscript_argument_list":
            return UINT
        if parent.kind == "argument_list":
            for function in self.callees(parent.parent):
                for parameter in self.parameters(function)[parent.children.index(node) :]:
                    return self.declared_type(parameter)
            return self.named_type(parent.parent["function"])
        owners = {"init_declarator": "declaration", "return_statement": "function_definition"}
        owner = node.enclosing(owners[parent.kind]) if parent.kind in owners else None
        return self.declared_type(symbol) if owner and (symbol := self.symbols.of(owner)) else UNKNOWN
