import struct
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shaderblame.formats.offload import scalars
from shaderblame.formats.offload.errors import Malformed
from shaderblame.formats.offload.nodes import first_document
from shaderblame.formats.offload.reader import read_data


@pytest.mark.parametrize(
    ("text", "format", "pattern"),
    [
        ("0X1f", "Hex8", 0x1F),
        ("010", "UInt32", 8),
        ("-0x8000", "Int16", 0x8000),
        ("1", "Float16", 1),
        ("0x5a5a5a5a", "Float32", 0x4EB4B4B5),
        ("0x1.8p-3", "Float32", 0x3E400000),
        (".5", "Float32", 0x3F000000),
        ("-0", "Float32", 0x80000000),
        ("-nan", "Float32", 0xFFC00000),
        ("nan(0x12)", "Float32", 0x7FC00012),
        ("Inf", "Float64", 0x7FF << 52),
        ("1e+60", "Float32", 0x7F800000),
        ("1.00000005960464477539062500001", "Float32", 0x3F800001),  # just above a tie, which a double hides
        ("1.000000059604644775390625", "Float32", 0x3F800000),
    ],
)
def test_literals(text, format, pattern):
    assert int.from_bytes(scalars.parse(text, format), "little") == pattern


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("-1", "UInt32"),
        ("0x8000", "Int16"),
        ("1.0", "Float16"),
        ("08", "Int32"),
        ("1_0", "Float32"),
        ("", "Bool"),
    ],
)
def test_bad_literals(text, format):
    with pytest.raises(ValueError, match="number"):
        scalars.parse(text, format)


def test_the_offloader_prints_six_digits_and_unpadded_hex():
    assert scalars.printed(struct.pack("<3f", 1234567, 20.3, -0.0), "Float32") == [
        "1.23457e+06",
        "20.3",
        "-0",
    ]
    assert scalars.printed(struct.pack("<2e", 1.5, 0), "Float16") == ["0x3E00", "0x0"]


@given(st.sampled_from(list(scalars.FORMATS)), st.binary(min_size=8, max_size=8), st.booleans())
def test_exact_text_reads_back_as_the_same_bits(format, data, near_nan):
    data = data[:6] + b"\xf9\xff" if near_nan else data
    again = b"".join(scalars.parse(text, format) for text in scalars.exact(data, format))
    assert (again == data) == scalars.writable(data, format)


@given(st.sampled_from(list(scalars.FORMATS)), st.text("0123456789xXepn.-+afi()", max_size=12))
def test_any_text_is_one_scalar_or_a_value_error(format, text):
    with suppress(ValueError):
        assert len(scalars.parse(text, format)) == scalars.scalar_size(format)


WORDS = st.one_of(
    st.integers(-(1 << 65), 1 << 65).map(str),
    st.integers(-300, 70000).flatmap(lambda n: st.sampled_from([str(n), hex(n), oct(n), bin(n), f"0{n}"])),
    st.floats().map(repr),
    st.floats(width=32).map(lambda x: f"{x:.9g}"),
    st.floats().map(float.hex),
    st.sampled_from(
        ["16777217", "1.00000005960464477539062501", "7e-46", "-nan", "-0", "00", "0O7", "+1", "1_0"]
    ),
    st.text("0123456789+-.eExXbo_naif", min_size=1, max_size=5),
)


@settings(max_examples=600)
@given(
    st.sampled_from(sorted(scalars.FORMATS)),
    WORDS,
    st.sampled_from([", ", ",", " ,\n ", ",, ", " "]),
    st.booleans(),
)
def test_a_long_list_reads_as_its_items_do(format, word, comma, trailing):
    """A quoted item keeps a list off the fast path."""

    def outcome(first, with_data=True):
        text = f"Data: [ {first}, {'1, ' * 80} # one, [two]\n  {word}{comma}  2{',' * trailing}\n  ]"
        try:
            return read_data(first_document(text, 1, with_data).mapping()["Data"], format)
        except Malformed as error:
            return error.line, error.message

    assert (slow := outcome("'1'")) == outcome("1")
    assert not isinstance(slow, bytes) or len(slow) == len(outcome("1", with_data=False))
