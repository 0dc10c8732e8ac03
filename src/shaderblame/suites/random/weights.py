"""How often a short program has each feature. Each key names a feature and its maker."""

import functools
from itertools import combinations
from random import Random

Weights = dict[str, float]

SCALARS: Weights = {
    "int": 6,
    "uint": 5,
    "float": 6,
    "bool": 5,
    "int16_t": 1,
    "uint16_t": 1,
    "half": 2,
    "int64_t": 1.5,
    "uint64_t": 1.5,
    "double": 1.5,
}
TYPES: Weights = {"scalar": 5, "vector": 6, "matrix": 4, "array": 2.5, "struct": 3, "enum": 0.3}
STORAGE: Weights = {
    "local": 12,
    "const": 0.6,
    "static": 1.5,
    "static const": 0.8,
    "static local": 0.4,
    "groupshared": 1.5,
    "cbuffer": 1.5,
    "ConstantBuffer": 0.7,
    "StructuredBuffer": 1.2,
    "RWStructuredBuffer": 1.5,
    "ByteAddressBuffer": 0.5,
    "RWByteAddressBuffer": 0.5,
    "Buffer": 2,
    "RWBuffer": 1,
    "texture": 2,
}
EXPRESSIONS: Weights = {
    "variable": 9,
    "arithmetic": 3,
    "division": 1,
    "bitwise": 1,
    "shift": 1,
    "comparison": 2,
    "unary": 2,
    "short circuit": 1,
    "conditional": 1.2,
    "conversion": 3,
    "splat": 1.5,
    "truncation": 1,
    "flat cast": 1.5,
    "constructor": 2.5,
    "swizzle": 1.5,
    "subscript": 1,
    "intrinsic": 3,
    "fixed intrinsic": 0.6,
    "select": 0.6,
    "any or all": 0.5,
    "product": 1,
    "transpose": 2,
    "cross": 0.2,
    "call": 0.6,
}
STATEMENTS: Weights = {
    "declaration": 8,
    "assignment": 5,
    "compound assignment": 4,
    "increment": 1,
    "inout": 1.5,
    "out": 1,
    "method": 1,
    "operator overload": 0.4,
    "deduction": 0.6,
    "constant expression": 1.2,
    "if": 1.2,
    "loop": 1.2,
    "long loop": 0.15,
    "switch": 0.5,
    "early exit": 2,
    "barrier": 0.7,
    "atomic": 0.6,
    "wave": 8,
    "GetDimensions": 0.1,
    "counter": 0.1,
}
CHANCES: Weights = {
    "constant": 0.3,
    "implicit conversion": 0.35,
    "run-time index": 0.45,
    "initialiser list": 0.2,
    "inheritance": 0.15,
    "template": 0.12,
    "bit-field": 0.1,
    "row_major": 0.15,
    "column_major": 0.1,
    "one-element vector": 0.03,
    "float counter": 0.15,
    "default argument": 0.15,
    "namespace": 0.08,
    "resource route": 0.12,
    "packoffset": 0.15,
}
"""The probabilities of yes-or-no choices."""
OPTIONS: Weights = {"-Zpr": 0.12, "#pragma pack_matrix": 0.08, "no 16-bit types": 0.15}
LEVELS: Weights = {"": 6.5, "-Od": 2.3, "-O1": 0.7, "-O2": 0.5}
THREADS = {(1, 0): 13, (4, 0): 3, (8, 4): 0.5, (8, 8): 0.3, (12, 8): 0.3, (6, 32): 0.3, (6, 64): 0.1}
"""The weight of each pair of a group's thread count and its wave size (0 for any)."""

ORDINARY = ("int", "scalar", "local", "variable", "declaration")
"""Every program has these."""
TABLES = (SCALARS, TYPES, STORAGE, EXPRESSIONS, STATEMENTS)
STEERED = sorted({name for table in (*TABLES, CHANCES) for name in table} - set(ORDINARY))
FEATURES = sorted([*STEERED, *OPTIONS, *filter(None, LEVELS)])
EMPHASIS = 8


@functools.lru_cache(4)
def pairs_in_turn(seed: int) -> list[tuple[str, str]]:
    pairs = list(combinations(STEERED, 2))
    Random(seed).shuffle(pairs)
    return pairs


def redrawn(random: Random, pair: tuple[str, str]) -> Weights:
    """The weights for one program. Many are zero, so that the rest meet, and the pair's are high."""
    weights = {name: chance * random.choice((0, 1, 1, 2)) for name, chance in CHANCES.items()}
    for table in TABLES:
        for name, weight in table.items():
            weights[name] = weight * (1 if name in ORDINARY else random.choice((0, 0, 1, 3)))
        for name in table.keys() & pair:
            weights[name] = max(EMPHASIS * table[name], max(table.values()))
    return weights | dict.fromkeys(CHANCES.keys() & pair, 0.7)
