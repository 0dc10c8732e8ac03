"""Literals."""

import struct

import numpy as np

from shaderblame.ir.errors import Unsupported
from shaderblame.ir.semantics.values import UNSIGNED, Data
from shaderblame.ir.text.types import Int, Type, scalars
from shaderblame.ir.translate.builder import Builder, Registers, dtype_of


def literal(builder: Builder, type_: Type, token: str) -> Registers:
    made_of = scalars(type_)
    if token in ("undef", "poison"):
        return builder.undefined(made_of)
    if token in ("zeroinitializer", "null", "none", "false"):
        return tuple(builder.number(scalar, 0) for scalar in made_of)
    try:
        if isinstance(type_, Int):
            number = 1 if token == "true" else int(token)
            return tuple(builder.number(piece, number >> 64 * i) for i, piece in enumerate(made_of))
        (scalar,) = made_of
        return (builder.constant(float_literal(dtype_of(scalar), token)),)
    except (ValueError, OverflowError, struct.error):
        raise Unsupported("unreadable IR", f"the constant {token[:40]} in `{builder.site[:200]}`") from None


def float_literal(dtype: np.dtype, token: str) -> Data:
    def from_bits(bits: int) -> Data:
        return UNSIGNED[dtype.itemsize].type(bits).view(dtype)

    if token.startswith(("0xH", "f0x")):
        return from_bits(int(token[3:], 16))
    if "nan" in token:
        name, _, payload = token.partition(":")
        infinity = int(dtype.type(token[0] + "inf").view(UNSIGNED[dtype.itemsize]))
        quiet = 0 if "snan" in name else 1 << (np.finfo(dtype).nmant - 1)
        return from_bits(infinity | quiet | int(payload or "0", 16))
    if "0x" not in token:
        return dtype.type(float(token))
    if "p" in token:
        return dtype.type(float.fromhex(token))
    # Whatever the type, these are the bits of the double of the same value.
    bits = int(token, 16)
    (double,) = struct.unpack("<d", struct.pack("<Q", bits))
    if double != double and dtype == np.float32:
        return from_bits(bits >> 63 << 31 | bits >> 29 & 0x7FFFFFFF)
    return dtype.type(double)
