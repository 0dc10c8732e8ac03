"""Readings that take one freedom from a shader."""

import numpy as np
import pytest
from ir.kit import bind, build, hlsl

from shaderblame.devices import find_device
from shaderblame.ir.reading import Open, Reading
from shaderblame.model import Dispatch, Kind, Shader


def inspect(body, data, reading, groups=1, flags=()):
    """The output, and the inspection."""
    data = np.asarray(data, "f4" if isinstance(data[0], float) else "u4")
    source = hlsl(body, threads=len(data) // groups, type_="float" if data.dtype == "f4" else "uint")
    bindings = bind(Kind.STRUCTURED, "In", 0, stride=4), bind(Kind.RW_STRUCTURED, "Out", 1, stride=4)
    dispatch = Dispatch(Shader("test", source), bindings, (groups, 1, 1))
    buffers = {"In": data.tobytes(), "Out": bytes(data.nbytes)}
    found = find_device("reference").open().inspect(dispatch, build(source, flags=flags), buffers, reading)
    return np.frombuffer(found.buffers["Out"], data.dtype), found


def test_atomics_can_serve_the_last_thread_of_the_last_batch_first():
    body, count = "uint old; InterlockedAdd(Out[0], 1, old); if (i) Out[i] = old;", 8192
    (forwards, first), (backwards, second) = (
        inspect(body, [0] * count, Reading(reversed_order=way), groups=8) for way in (False, True)
    )
    assert (forwards[1:] == np.arange(1, count)).all() and (backwards[1:] == count - 1 - forwards[1:]).all()
    assert forwards[0] == backwards[0] == count and first.atomic_order != second.atomic_order


@pytest.mark.parametrize(
    ("expression", "plain", "snapped"),
    [
        ("floor(In[i])", [2, 3, 2], [3, 3, 2]),
        ("int(In[i])", [2, 3, 2], [3, 3, 2]),
        ("In[i] > 3", [0, 1, 0], [0, 0, 0]),
        ("round(In[i] - 0.5)", [2, 3, 2], [2, 2, 2]),
    ],
)
def test_snapping_puts_near_values_on_the_step(expression, plain, snapped):
    data, body = [2.99999, 3.00001, 2.9], f"Out[i] = {expression};"
    assert [inspect(body, data, Reading(snaps=way))[0].tolist() for way in (False, True)] == [plain, snapped]


def test_denormals_are_flushed_or_kept_or_open():
    body, data = "Out[i] = In[i] * 1024;", [1e-40, 0.0, 1.0]
    assert inspect(body, data, Reading())[0].tolist() == [0, 0, 1024]
    assert inspect(body, data, Reading(keeps_denormals=True))[0][0] == np.float32(1e-40) * 1024
    ((cause, masks),) = inspect(body, data, Reading(frozenset([Open.DENORMAL])))[1].undefined
    assert cause.kind is Open.DENORMAL and masks["Out"][::4].tolist() == [True, False, False]


def test_an_infinite_operand_is_open_though_the_result_is_finite():
    _, found = inspect("Out[i] = 1 / In[i];", [np.inf, 2.0], Reading(frozenset([Open.NOT_FINITE])))
    assert found.undefined[0][1]["Out"][::4].tolist() == [True, False]


def test_rounding_moves_only_inexact_results_of_fast_math():
    body, data = "Out[i] = In[i] + 1;", [0.1, 0.5, 1e-20]
    exact = np.float32(data) + 1
    assert (inspect(body, data, Reading(rounding=1))[0] > exact).tolist() == [True, False, True]
    assert (inspect(body, data, Reading(rounding=-1))[0] < exact).tolist() == [True, False, True]
    assert (inspect(body, data, Reading(rounding=1), flags=("-Gis",))[0] == exact).all()


def test_the_types_of_loads_are_noted():
    _, found = inspect("Out[i] = In[1];", [1.0, 2.0], Reading(notes_loads=True))
    assert found.loaded_types["In"].tobytes() == b"\0\0\0\0f\0\0\0"
