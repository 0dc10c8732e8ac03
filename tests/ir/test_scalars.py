"""Scalar semantics, against Python's integers and exact fractions."""

import math
import operator
import random
import struct
from fractions import Fraction

import numpy as np
import pytest
from ir.kit import in_to_out, module, run_ir

COUNT = 256
FLOATS = {"half": "f2", "float": "f4", "double": "f8"}


def evaluate(type_, expression, columns, result="", dtype="u8"):
    """`expression` of %a, %b and %c, in a thread for each row. All travel as the low bits of an i64."""

    def bits(name):
        return f"i{np.dtype(FLOATS[name]).itemsize * 8}" if name in FLOATS else name

    def resize(opcode, source, value, target):
        return f"{'bitcast' if source == target else opcode} {source} {value} to {target}"

    result, lines = result or type_, []
    for index, name in enumerate("abc"[: len(columns)]):
        lines += [
            f"%{name}.p = getelementptr i64, ptr %in, i32 {index * COUNT}",
            f"%{name}.wide = load i64, ptr %{name}.p",
            f"%{name}.bits = {resize('trunc', 'i64', f'%{name}.wide', bits(type_))}",
            f"%{name} = bitcast {bits(type_)} %{name}.bits to {type_}",
        ]
    lines += [
        f"%r = {expression}",
        f"%r.bits = bitcast {result} %r to {bits(result)}",
        f"%r.wide = {resize('zext', bits(result), '%r.bits', 'i64')}",
        "store i64 %r.wide, ptr %out",
    ]
    binary = module("\n".join(lines), threads=COUNT, type_="i64")
    return in_to_out(binary, np.array(columns, dtype).ravel(), COUNT).tolist()


def integers(bits, seed):
    draw, top = random.Random(seed), 1 << bits
    edges = [0, 1, top - 1, top // 2, top // 2 - 1]
    return [draw.choice([draw.choice(edges), draw.getrandbits(draw.randint(1, bits))]) for _ in range(COUNT)]


def signed(number, bits):
    return number - (number >> (bits - 1) << bits)


def clamp(number, bits, is_signed):
    low = -(1 << (bits - 1)) if is_signed else 0
    return max(low, min(number, low + (1 << bits) - 1))


def quotient(a, b):
    return math.trunc(Fraction(a, b))


UNSIGNED = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    "and": operator.and_,
    "or": operator.or_,
    "udiv": lambda a, b: a // b if b else -1,
    "urem": lambda a, b: a % b if b else -1,
    "shl": operator.lshift,
    "lshr": operator.rshift,
}
SIGNED = {"sdiv": quotient, "srem": lambda a, b: a - quotient(a, b) * b, "ashr": operator.rshift}


@pytest.mark.parametrize("bits", [8, 16, 32, 64, 4, 33])
@pytest.mark.parametrize("opcode", [*UNSIGNED, *SIGNED])
def test_integer_instructions(opcode, bits):
    left, right = integers(bits, 1), integers(bits, 2)
    right = [b % bits if "sh" in opcode else b or int(opcode in SIGNED) for b in right]
    view = signed if opcode in SIGNED else lambda number, _: number
    function = (UNSIGNED | SIGNED)[opcode]
    expected = [function(view(a, bits), view(b, bits)) % 2**bits for a, b in zip(left, right, strict=True)]
    assert evaluate(f"i{bits}", f"{opcode} i{bits} %a, %b", [left, right]) == expected


INTRINSICS = {
    "abs": lambda n, a: abs(signed(a, n)),
    "ctpop": lambda n, a: a.bit_count(),
    "ctlz": lambda n, a: n - a.bit_length(),
    "cttz": lambda n, a: (a & -a).bit_length() - 1 if a else n,
    "bitreverse": lambda n, a: int(f"{a:0{n}b}"[::-1], 2),
    "bswap": lambda n, a: int.from_bytes(a.to_bytes(n // 8, "big"), "little"),
    "smin": lambda n, a, b: min(signed(a, n), signed(b, n)),
    "umax": lambda n, a, b: max(a, b),
    "scmp": lambda n, a, b: (signed(a, n) > signed(b, n)) - (signed(a, n) < signed(b, n)),
    "uadd.sat": lambda n, a, b: clamp(a + b, n, False),
    "usub.sat": lambda n, a, b: clamp(a - b, n, False),
    "sadd.sat": lambda n, a, b: clamp(signed(a, n) + signed(b, n), n, True),
    "ssub.sat": lambda n, a, b: clamp(signed(a, n) - signed(b, n), n, True),
    "fshl": lambda n, a, b, c: (a << n | b) << c % n >> n,
    "fshr": lambda n, a, b, c: (a << n | b) >> c % n,
}


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        (name, bits)
        for name in INTRINSICS
        for bits in (16, 32, 64, 4, 33)
        if name != "bswap" or bits % 16 == 0
    ],
)
def test_integer_intrinsics(name, bits):
    function = INTRINSICS[name]
    columns = [integers(bits, seed) for seed in range(function.__code__.co_argcount - 1)]
    arguments = ", ".join(f"i{bits} %{x}" for x in "abc"[: len(columns)])
    expected = [function(bits, *row) % 2**bits for row in zip(*columns, strict=True)]
    assert evaluate(f"i{bits}", f"call i{bits} @llvm.{name}.i{bits}({arguments})", columns) == expected


@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize("name", ["uadd", "usub", "umul", "sadd", "ssub", "smul"])
def test_overflow_flags(name, bits):
    columns, type_, is_signed = [integers(bits, 1), integers(bits, 2)], f"i{bits}", name[0] == "s"
    numbers = [[signed(x, bits) if is_signed else x for x in column] for column in columns]
    exact = map(getattr(operator, name[1:]), *numbers)
    call = f"call {{{type_}, i1}} @llvm.{name}.with.overflow.{type_}({type_} %a, {type_} %b)"
    code = f"add i1 0, 0\n%pair = {call}\n%r = extractvalue {{{type_}, i1}} %pair, 1"
    assert evaluate(type_, code, columns, "i1") == [clamp(x, bits, is_signed) != x for x in exact]


def test_a_vector_of_bits_is_packed_in_memory():
    prelude, load = "@bits = global <4 x i1> <i1 true, i1 false, i1 true, i1 true>", "load i8, ptr @bits"
    assert run_ir(f"%b = {load}\n%x = zext i8 %b to i32\nstore i32 %x, ptr %out", prelude) == [13] * 8


def rounded(exact, type_):
    """The bits of the nearest float, with ties to even. A 32-bit denormal becomes zero."""
    info = np.finfo(FLOATS[type_])
    size = abs(exact)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent = max(exponent - (size < Fraction(2) ** exponent), int(info.minexp))
    bits = round(size / Fraction(2) ** (exponent - info.nmant)) + ((exponent - info.minexp) << info.nmant)
    bits = 0 if not size or (type_ == "float" and bits < 1 << 23) else bits
    return min(bits, ((1 << info.nexp) - 1) << info.nmant) | (exact < 0) << (info.bits - 1)


def floats(type_, seed):
    """The bits and the exact values of normal numbers. Half of them lie near 1, so that sums round."""
    draw, info = random.Random(seed), np.finfo(FLOATS[type_])
    exponents = [
        draw.choice([draw.randint(-4, 4), draw.randrange(info.minexp, info.maxexp)]) for _ in range(COUNT)
    ]
    numbers = [math.ldexp(draw.uniform(1, 1.99) * draw.choice([-1, 1]), exponent) for exponent in exponents]
    array = np.array(numbers, FLOATS[type_])
    return array.view(f"u{array.itemsize}").tolist(), [Fraction(x) for x in array.tolist()]


@pytest.mark.parametrize("type_", FLOATS)
@pytest.mark.parametrize(
    ("code", "function"),
    [
        ("fadd {0} %a, %b", lambda a, b, c: a + b),
        ("fsub {0} %a, %b", lambda a, b, c: a - b),
        ("fmul {0} %a, %b", lambda a, b, c: a * b),
        ("fdiv {0} %a, %b", lambda a, b, c: a / b),
        ("call {0} @llvm.fma.f1({0} %a, {0} %b, {0} %c)", lambda a, b, c: a * b + c),
        ("call {0} @llvm.maxnum.f1({0} %a, {0} %b)", lambda a, b, c: max(a, b)),
    ],
)
def test_float_arithmetic_rounds_correctly(code, function, type_):
    bits, values = zip(*(floats(type_, seed) for seed in range(3)), strict=True)
    assert evaluate(type_, code.format(type_), bits) == [rounded(x, type_) for x in map(function, *values)]


@pytest.mark.parametrize("type_", FLOATS)
@pytest.mark.parametrize("bits", [16, 32, 64])
@pytest.mark.parametrize("sign", "su")
def test_conversions_round_and_saturate(sign, bits, type_):
    whole = integers(bits, 5)
    expected = [rounded(Fraction(signed(x, bits) if sign == "s" else x), type_) for x in whole]
    assert evaluate(f"i{bits}", f"{sign}itofp i{bits} %a to {type_}", [whole], type_) == expected
    patterns, values = floats(type_, 6)
    expected = [clamp(math.trunc(x), bits, sign == "s") % 2**bits for x in values]
    assert evaluate(type_, f"fpto{sign}i {type_} %a to i{bits}", [patterns], f"i{bits}") == expected


@pytest.mark.parametrize("source", ["float", "double"])
def test_truncation_to_half(source):
    patterns, values = floats(source, 7)
    expected = [rounded(x, "half") for x in values]
    assert evaluate(source, f"fptrunc {source} %a to half", [patterns], "half") == expected


@pytest.mark.parametrize("predicate", ["oeq", "ogt", "ole", "one", "ord", "ueq", "ult", "uge", "une", "uno"])
def test_float_comparisons(predicate):
    special = [0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, 5e-324] * 2
    pairs = [(a, b) for a in special for b in special]
    columns = [
        [struct.unpack("Q", struct.pack("d", x))[0] for x in side] for side in zip(*pairs, strict=True)
    ]
    relation = {"rd": lambda a, b: True, "no": lambda a, b: False}.get(predicate[1:])
    relation = relation or getattr(operator, predicate[1:])
    expected = [predicate[0] == "u" if a != a or b != b else relation(a, b) for a, b in pairs]
    assert evaluate("double", f"fcmp {predicate} double %a, %b", columns, "i1") == expected
