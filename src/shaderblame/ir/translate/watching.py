"""In an inspection, marks the results that the language leaves open."""

import re

import numpy as np

from shaderblame.ir.machine.open_results import OpenIf, Rounding, Snap, Watch
from shaderblame.ir.reading import Open
from shaderblame.ir.semantics import floats, integers, precision
from shaderblame.ir.semantics.snapping import SNAPPED, to_whole
from shaderblame.ir.semantics.values import Data, Function, signed
from shaderblame.ir.text.types import Scalar
from shaderblame.ir.translate.builder import Builder, Registers, Typed, columns, dtype_of

FAST_MATH = re.compile(r" (?:fast|nnan|ninf) |@dx\.op\.")
BASIC_ARITHMETIC = re.compile(r"= f(?:add|sub|mul) ")
MAY_REARRANGE = re.compile(r" (?:fast|nnan|ninf|reassoc|contract) ")
NEVER_ROUNDED = (floats.min_number, floats.max_number, floats.saturate, *floats.COMPARISONS.values())


def watched(builder: Builder, watch: Watch, results: Registers, *operands: Typed) -> Registers:
    if not builder.rules.inspected:
        return results
    rows = columns(Typed(operands[0].type, results), *operands)
    return tuple(builder.act(watch, *row) for row in rows)  # type: ignore[arg-type]


def open_if(
    builder: Builder, kind: Open, condition: Function, results: Registers, *operands: Typed
) -> Registers:
    return watched(builder, OpenIf(kind, condition), results, *operands)


def integer_results(builder: Builder, opcode: str, results: Registers, *operands: Typed) -> Registers:
    if operands[0].scalar.bits not in (16, 32, 64):
        return results
    if opcode in integers.WRAPPING:
        overflows = integers.OVERFLOWS[f"s{opcode}"]
        return (
            open_if(builder, Open.OVERFLOW, overflows, results, *operands)
            if " nsw " in builder.site
            else results
        )
    results = open_if(builder, Open.DIVISION, lambda _, b: b == 0, results, *operands)
    if opcode.startswith("s"):
        results = open_if(builder, Open.OVERFLOW, _quotient_overflows, results, *operands)
    if opcode == "srem":
        results = open_if(builder, Open.REMAINDER, lambda a, b: signed(a | b) < 0, results, *operands)
    return results


def _quotient_overflows(a: Data, b: Data) -> Data:
    return (signed(b) == -1) & (a != 0) & (a == -a)


def float_results(builder: Builder, function: Function, results: Registers, *operands: Typed) -> Registers:
    if not builder.rules.inspected:
        return results

    def any_value(test: Function) -> Function:
        def condition(*data: Data) -> Data:
            values = (x for x in (*data, function(*data)) if x.dtype.kind == "f")
            return np.any(np.broadcast_arrays(*map(test, values)), axis=0)

        return condition

    def flushing_matters(*data: Data) -> Data:
        flushed = [floats.flush_denormal(x) if x.dtype == np.float32 else x for x in data]
        kept = function(*data)
        is_tiny = kept.dtype.kind == "f" and floats.is_denormal(kept)
        return any_value(floats.is_denormal)(*data) & (is_tiny | (kept != function(*flushed)))

    if function in SNAPPED:
        results = watched(builder, Snap(SNAPPED[function]), results, *operands)
    if function not in NEVER_ROUNDED:
        cancels = function in (floats.sum_of_products, integers.multiply_add)
        is_precise = bool(BASIC_ARITHMETIC.search(builder.site)) and (
            "dx.precise" in builder.site or not MAY_REARRANGE.search(builder.site)
        )
        rounding = Rounding(precision.bound_of(function, cancels), is_precise, function in SNAPPED)
        results = watched(builder, rounding, results, *operands)
    if not builder.rules.keeps_denormals:
        results = open_if(builder, Open.DENORMAL, flushing_matters, results, *operands)
    is_fast = bool(FAST_MATH.search(builder.site)) and "dx.precise" not in builder.site
    results = open_if(
        builder, Open.NOT_FINITE, any_value(lambda x: is_fast & ~np.isfinite(x)), results, *operands
    )
    if outside := floats.OUTSIDE_DOMAIN.get(function):
        results = open_if(builder, Open.DOMAIN, outside, results, *operands)
    return results


def converted_to_integer(
    builder: Builder, target: Scalar, is_signed: bool, results: Registers, source: Typed
) -> Registers:
    low, high = (
        (-(2.0 ** (target.bits - 1)), 2.0 ** (target.bits - 1)) if is_signed else (0, 2.0**target.bits)
    )

    def does_not_fit(data: Data) -> Data:
        whole = np.trunc(data.astype(np.float64))
        return ~((whole >= low) & (whole < high))

    convert = floats.to_integer(dtype_of(target), is_signed) if target.bits in (16, 32, 64) else None
    if convert:
        results = watched(builder, Snap(lambda data: convert(to_whole(data))), results, source)
    return open_if(builder, Open.CONVERSION, does_not_fit, results, source)


def converted_to_float(builder: Builder, is_signed: bool, results: Registers, source: Typed) -> Registers:
    def error(coarse: bool, result: Data, data: Data) -> Data:
        return precision.of_conversion(coarse, result, signed(data) if is_signed else data)

    results = watched(builder, Rounding(error), results, source)
    result = Typed(source.type, results)
    return open_if(builder, Open.NOT_FINITE, lambda data: ~np.isfinite(data), results, result)


def marked(builder: Builder, value: Typed) -> Registers:
    return open_if(builder, Open.MARKED, lambda _: np.True_, value.registers, value)


def constant(builder: Builder, value: Typed) -> Typed:
    """A float that fills its bits was rounded when it was read or folded, perhaps in another precision."""

    def is_rounded(data: Data | None) -> bool:
        if data is None or data.dtype != np.float32 or not np.isfinite(data):
            return False
        return bool(data % 1 and data.view(np.uint32) & 0xFF)

    if not builder.rules.inspected:
        return value
    watch = Rounding(lambda coarse, result: precision.ulps(result))
    watched = (builder.act(watch, r) if is_rounded(builder.known(r)) else r for r in value.registers)
    return Typed(value.type, tuple(watched))
