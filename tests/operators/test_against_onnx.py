"""The references against ONNX's reference evaluator, wherever the semantics agree."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import helper
from onnx.reference import ReferenceEvaluator

from shaderblame.suites.operators.families import activation, fill, float_math, integer_math
from shaderblame.suites.operators.families.arg_reduce import arg_reduce
from shaderblame.suites.operators.families.cast import TYPES, cast, convertible
from shaderblame.suites.operators.families.convolution import convolve
from shaderblame.suites.operators.families.cumulative import cumulative
from shaderblame.suites.operators.families.gemm import gemm
from shaderblame.suites.operators.families.matrix_multiply_integer_to_float import Quantized, multiply
from shaderblame.suites.operators.families.pooling import max_indices, pool
from shaderblame.suites.operators.families.quantized_gemm import quantized_gemm
from shaderblame.suites.operators.families.reduce import FOR_ALL_TYPES, FOR_FLOATS, reduce
from shaderblame.suites.operators.families.resample import resample
from shaderblame.suites.operators.families.reverse_subsequences import reverse_subsequences
from shaderblame.suites.operators.families.roi_align import roi_align
from shaderblame.suites.operators.kit import FLOAT32, Draw, Element, Estimate
from shaderblame.suites.operators.regions import Sampling
from shaderblame.suites.operators.resampling import Resize
from shaderblame.suites.operators.windows import Window

SINGLE = np.dtype(np.float32)
UINT8, INT8 = Element("uint8", "typed32"), Element("int8", "typed32")


@pytest.fixture(params=range(6))
def draw(request):
    return Draw("onnx", request.param)


def onnx(operator, *inputs, outputs=1, **attributes):
    """The last of the outputs. An input of None is left out."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    node = helper.make_node(operator, names, [f"y{i}" for i in range(outputs)], **attributes)
    feeds = {name: np.asarray(value) for name, value in zip(names, inputs, strict=True) if name}
    return ReferenceEvaluator(node).run(None, feeds)[-1]


def agree(ours, theirs):
    assert ours.shape == theirs.shape
    if isinstance(ours, Estimate):
        assert_allclose(ours.value, theirs, rtol=2e-5, atol=2e-5)
    else:
        assert_array_equal(ours, theirs)


def single(values):
    return Estimate.of(values, SINGLE)


@pytest.mark.parametrize(("operator", "operation"), [("CumSum", np.add), ("CumProd", np.multiply)])
def test_cumulative(draw, operator, operation):
    x, axis = draw.generator.integers(-4, 5, (3, 4, 2)), draw.integer(0, 2)
    for reverse, exclusive in np.ndindex(2, 2):
        theirs = onnx(operator, x, axis, reverse=reverse, exclusive=exclusive)
        agree(cumulative(x, operation, axis, reverse, exclusive), theirs)


def test_reductions(draw):
    axes = tuple(sorted(draw.generator.permutation(3)[: draw.integer(1, 3)].tolist()))
    for function in FOR_ALL_TYPES + FOR_FLOATS:
        operator = "Reduce" + {"Multiply": "Prod", "Average": "Mean"}.get(function, function)
        x = draw.values(FLOAT32, (3, 2, 4), (0.1, 2) if function == "LogSum" else (-2, 2))
        agree(reduce(function, x, axes, SINGLE), onnx(operator, x, axes))
        if function in FOR_ALL_TYPES:
            x = draw.generator.integers(-5, 6, (3, 2, 4))
            agree(reduce(function, x, axes, x.dtype), onnx(operator, x, axes))


def test_arg_reductions(draw):
    x, axis = draw.generator.integers(0, 3, (4, 5, 3)), draw.integer(0, 2)
    for function in "Min", "Max":
        for last in 0, 1:
            theirs = onnx(f"Arg{function}", x, axis=axis, select_last_index=last)
            agree(arg_reduce(function, x, (axis,), last), theirs)
            theirs = onnx(f"Arg{function}", x.reshape(4, 1, 15), axis=2, select_last_index=last)
            agree(arg_reduce(function, x, (1, 2), last), theirs)


def test_reverse_subsequences(draw):
    x, lengths = draw.values(FLOAT32, (5, 4, 3)), draw.generator.integers(1, 6, 4)
    theirs = onnx("ReverseSequence", x, lengths, time_axis=0, batch_axis=1)
    agree(reverse_subsequences(x, lengths[:, None], 0), theirs)


def test_integer_matrix_product(draw):
    a, a_zero, b, b_zero = map(draw.values, (UINT8, UINT8, INT8, INT8), ((3, 5), (3, 1), (5, 4), (1, 4)))
    a_scale, b_scale = draw.values(FLOAT32, (3, 1)), draw.values(FLOAT32, (1, 4))
    theirs = onnx("MatMulInteger", a, b, a_zero, b_zero) * a_scale * b_scale
    agree(multiply(Quantized(a, a_scale, a_zero), Quantized(b, b_scale, b_zero)), theirs)


def test_gemm(draw):
    a, b, c = (draw.values(FLOAT32, sizes) for sizes in ((3, 5), (5, 4), (3, 4)))
    agree(gemm(single(a), single(b), single(c), 0.75, -1.5), onnx("Gemm", a, b, c, alpha=0.75, beta=-1.5))
    agree(gemm(single(a), single(b), None, 0.75, -1.5), onnx("Gemm", a, b, alpha=0.75))


def test_quantized_gemm(draw):
    a, scales = draw.values(FLOAT32, (3, 7)), draw.values(FLOAT32, (3, 4), (0.005, 0.02))
    weights, zeros = draw.values(INT8, (7, 4)), draw.values(INT8, (3, 4))
    theirs = onnx("MatMul", a, onnx("DequantizeLinear", weights, scales, zeros, axis=0, block_size=3))
    agree(quantized_gemm(single(a), weights, scales, zeros, 3), theirs)


@pytest.mark.parametrize("ratio", [0, 2])
def test_roi_align_average(draw, ratio):
    """ONNX's maximum is another operator: it is taken over the four weighted neighbours."""
    images, batches = draw.values(FLOAT32, (2, 2, 5, 7)), np.array([1, 0, 1])
    regions = np.hstack([draw.values(FLOAT32, (3, 2), (-5, 4)), draw.values(FLOAT32, (3, 2), (7, 16))])
    for mode, offset in ("half_pixel", 0.5), ("output_half_pixel", 0.0):
        limits = (ratio, ratio) if ratio else (1, 100)
        sampling = Sampling((7, 5), (3, 2), scale=(0.5, 0.5), input_offset=offset, limits=limits)
        options = {"sampling_ratio": ratio, "spatial_scale": 0.5, "coordinate_transformation_mode": mode}
        theirs = onnx("RoiAlign", images, regions, batches, output_height=2, output_width=3, **options)
        agree(roi_align(single(images), regions, batches, sampling, False), theirs)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resample(draw, mode):
    images, scales = draw.values(FLOAT32, (1, 2, 4, 8)), [draw.choice((0.75, 1.25, 1.75, 3.0)) for _ in "yx"]
    y, x = (Resize(n, int(n * s), s, mode == "nearest") for n, s in zip((4, 8), scales, strict=True))
    options = {"mode": mode, "nearest_mode": "round_prefer_ceil"}
    agree(
        resample(single(images), y, x), onnx("Resize", images, None, SINGLE.type([1, 1, *scales]), **options)
    )


def drawn_window(draw, backward=False):
    window = Window.drawn(SimpleNamespace(draw=draw, large=True), backward)
    y, x = window.y, window.x
    return window, {
        "kernel_shape": [y.size, x.size],
        "strides": [y.stride, x.stride],
        "dilations": [y.dilation, x.dilation],
        "pads": [y.before, x.before, y.after, x.after],
    }


def test_convolution(draw):
    window, options = drawn_window(draw)
    sizes = (2, 4, window.y.image, window.x.image), (6, 2, window.y.size, window.x.size), (6,)
    images, filters, bias = (draw.values(FLOAT32, size, (-1, 1)) for size in sizes)
    agree(
        convolve(images, filters, bias, window, SINGLE),
        onnx("Conv", images, filters, bias, group=2, **options),
    )
    images, filters = draw.values(UINT8, sizes[0]), draw.values(UINT8, sizes[1])
    theirs = onnx("ConvInteger", images, filters, np.uint8(100), np.uint8(7), group=2, **options)
    levels = images - np.int32(100), filters - np.int32(7)
    agree(convolve(*levels, np.zeros(6, int), window, np.dtype(np.int32)), theirs)


def test_transposed_convolution(draw):
    window, options = drawn_window(draw, backward=True)
    sizes = (1, 2, window.y.image, window.x.image), (3, 2, window.y.size, window.x.size), (3,)
    images, filters, bias = (draw.values(FLOAT32, size, (-1, 1)) for size in sizes)
    theirs = onnx("ConvTranspose", images, filters.swapaxes(0, 1), bias, **options)
    agree(convolve(images, filters, bias, window, SINGLE), theirs)


def test_pooling(draw):
    window, options = drawn_window(draw)
    images = draw.values(FLOAT32, (2, 2, window.y.image, window.x.image))
    agree(pool("Max", images, window, False, SINGLE), onnx("MaxPool", images, **options))
    agree(max_indices(images, window), onnx("MaxPool", images, outputs=2, **options))
    for padding in 0, 1:
        theirs = onnx("AveragePool", images, count_include_pad=padding, **options)
        agree(pool("Average", images, window, bool(padding), SINGLE), theirs)
    for p in 1, 2:
        agree(pool(f"L{p}", images, window, False, SINGLE), onnx("LpPool", images, p=p, **options))


@pytest.mark.parametrize("source", TYPES, ids=str)
def test_cast(source):
    for target in TYPES:
        values = convertible(Draw(str(target), 0), source, target, (50,))
        theirs = onnx("Cast", values, to=helper.np_dtype_to_tensor_dtype(target.dtype))
        ours = cast(values, source, target)
        if target.is_float:
            ours = ours.to(target.dtype)
            assert (np.abs(ours.value - theirs) <= ours.error).all()
            assert (ours.error <= 8 * np.finfo(target.dtype).eps * np.abs(ours.value) + 1e-30).all()
        else:
            agree(ours, theirs)


def test_fill_sequence():
    agree(fill.sequence(np.array([3]), np.array([-2]), (2, 3)), onnx("Range", 3, -9, -2).reshape(2, 3))
    theirs = onnx("Range", 0.5, 2.0, 0.25).reshape(3, 2)
    agree(fill.sequence(SINGLE.type([0.5]), SINGLE.type([0.25]), (3, 2)), theirs)


ALPHA, BETA = 0.75, 0.25
ACTIVATIONS = {
    "Linear": lambda x: onnx("Add", onnx("Mul", x, ALPHA), BETA),
    "LeakyRelu": lambda x: onnx("LeakyRelu", x, alpha=ALPHA),
    "ParameterizedRelu": lambda x: onnx("PRelu", x, np.full_like(x, ALPHA)),
    "ThresholdedRelu": lambda x: onnx("ThresholdedRelu", x, alpha=ALPHA),
    "Elu": lambda x: onnx("Elu", x, alpha=ALPHA),
    "ScaledElu": lambda x: onnx("Selu", x, alpha=ALPHA, gamma=BETA),
    "Celu": lambda x: onnx("Celu", x, alpha=ALPHA),
    "HardSigmoid": lambda x: onnx("HardSigmoid", x, alpha=ALPHA, beta=BETA),
    "Swish": lambda x: onnx("Swish", x, alpha=ALPHA),
    "Gelu": lambda x: onnx("Gelu", x, approximate="tanh"),
    "Shrink": lambda x: onnx("Shrink", x, lambd=ALPHA, bias=BETA),
}


@pytest.mark.parametrize("function", activation.FUNCTIONS)
def test_activation(function):
    x = np.arange(-14, 15) / 4
    theirs = ACTIVATIONS[function](x) if function in ACTIVATIONS else onnx(function, x)
    agree(activation.FUNCTIONS[function](single(x), single(ALPHA), single(BETA)), theirs)


RENAMED = {"Negate": "Neg", "Subtract": "Sub", "Multiply": "Mul", "Divide": "Div"}
RENAMED |= {f"Bit{name}": f"Bitwise{name}" for name in ("And", "Or", "Xor", "Not")}
COMPOSED = {
    "Truncate": lambda x: onnx("Cast", x, to=helper.TensorProto.INT32),
    "Fraction": lambda x: onnx("Sub", x, onnx("Floor", x)),
    "Rsqrt": lambda x: onnx("Reciprocal", onnx("Sqrt", x)),
    "Clip": lambda x: onnx("Clip", x, -1.0, 2.0),
    "DifferenceSquare": lambda x, y: onnx("Pow", onnx("Sub", x, y), 2.0),
    "Modulus": lambda x, y: onnx("Mod", x, y, fmod=1),
    "ShiftLeft": lambda x, y: onnx("BitShift", x, y, direction="LEFT"),
    "ShiftRight": lambda x, y: onnx("BitShift", x, y, direction="RIGHT"),
}


def elementwise(function, operands):
    if function in COMPOSED:
        return COMPOSED[function](*operands)
    return onnx(RENAMED.get(function, function), *operands)


@pytest.mark.parametrize(("function", "count"), float_math.OPERANDS.items())
def test_float_math(function, count):
    draw = Draw(function, 0)
    operands = [draw.values(FLOAT32, (40,), float_math.DOMAINS.get(function)) for _ in range(count)]
    operands[-1][:5] = operands[0][:5]
    agree(float_math.apply(function, operands, -1, 2), elementwise(function, operands))


@pytest.mark.parametrize("function", ["Abs", "Sign", "BitNot", *integer_math.BINARY])
def test_integer_math(function):
    draw, unary = Draw(function, 0), function in integer_math.UNARY
    for element in (integer_math.UNARY | integer_math.BINARY)[function][1]:
        x, y = draw.values(element, (40,)) >> 1, draw.values(element, (40,), (1, 7))
        operands = [x] if unary else [x, y]
        agree(integer_math.apply(function, operands), elementwise(function, operands))


def test_bit_functions_that_onnx_lacks():
    x = [np.array([0, 1, 0x80000000, 0x00F00100], np.uint32)]
    assert integer_math.apply("BitCount", x).tolist() == [0, 1, 1, 5]
    assert integer_math.apply("BitReverse", x).tolist() == [0, 0x80000000, 1, 0x00800F00]
    assert integer_math.apply("HighestBit", x).tolist() == [-1, 0, 31, 23]
    assert integer_math.apply("LowestBit", x).tolist() == [-1, 0, 31, 8]
