"""The size that reduction minimises: an estimate of how much a reader must understand."""

from shaderblame.hlsl.source.program import Program
from shaderblame.hlsl.source.symbols import Sort
from shaderblame.hlsl.source.syntax import Node
from shaderblame.hlsl.source.tokens import tokens

# What constructs cost beyond their tokens. A step that removes one may add tokens and still be progress.
BURDENS = {
    "function_definition": 32,
    "type_definition": 64,
    "alias_declaration": 64,
    "template_declaration": 12,
    "struct_specifier": 12,
    "for_statement": 4,
    "parameter_declaration": 4,
}
VARIABLE_BURDEN = 2
SHARED_DECLARATION_BURDEN = 8
CONSTANT_WEIGHT = 2


def weight(program: Program) -> int:
    """The number of tokens, plus the burdens. A constant of any length weighs less than a variable."""

    def correction(node: Node) -> int:
        if program.is_constant(node):
            return min(CONSTANT_WEIGHT - len(tokens(node.text)), 0)
        return BURDENS.get(node.kind, 0) + sum(map(correction, node.children))

    variables = program.symbols.sorted(Sort.VARIABLE)
    mentions = sum(1 + len(program.symbols.uses[variable]) for variable in variables)
    sharing = len(variables) - len({variable.declaration for variable in variables})
    return (
        len(tokens(program.source))
        + correction(program.root)
        + VARIABLE_BURDEN * mentions
        + SHARED_DECLARATION_BURDEN * sharing
    )
