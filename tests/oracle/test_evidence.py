"""The table of evidence."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from shaderblame.compilers import find_compiler
from shaderblame.devices import find_device
from shaderblame.evidence import Build, Cell, Experiment, Inputs, Rewrite, Store, Table
from shaderblame.model import Binding, Dispatch, FixedCase, Kind, Shader, Test, Verdict
from shaderblame.model.compare import ExpectedTensor

SOURCE = "RWStructuredBuffer<int> O : register(u0); [numthreads(1,1,1)] void main() { O[1] = O[0] + 2; }"


def test_a_cell_is_run_once_however_many_threads_ask():
    store, runs = Store(), []

    def run():
        runs.append(1)
        return Cell(Experiment(None), Verdict.PASS)

    with ThreadPoolExecutor(8) as pool:
        cells = list(pool.map(lambda _: store.once("key", run), range(50)))
    assert len(runs) == 1 and len(set(cells)) == 1


def test_the_store_drops_the_least_recently_used_cells():
    store = Store(most_bytes=35_000)
    for key in ("a", "b", "a", "c", "a"):
        store.once(key, lambda: Cell(Experiment(None), Verdict.PASS, {"O": bytes(10_000)}))
    assert list(store.cells) == ["c", "a"]


def test_cells_describe_builds_rewrites_and_inputs(runner):
    shader, binding = Shader("s", SOURCE), Binding(Kind.RW_STRUCTURED, ("O",), 0, stride=4)
    check = ExpectedTensor("O", np.array([5, 7], "i4"))
    test = Test({"O": np.array([5, 0], "i4").tobytes()}, (Dispatch(shader, (binding,)),), (check,))
    table = Table(runner, Store(), FixedCase("t", test), frozenset())
    build = Build(find_compiler("dxc"), find_device("reference"), ("-Od",))

    def after(old, new):
        rewrite = Rewrite("an edit", (replace(shader, source=SOURCE.replace(old, new)),))
        return table[Experiment(build, rewrite)]

    assert str(table[build]) == "dxc -Od on reference gives the expected values."
    assert str(after("+ 2", "+ 3")) == "After an edit, dxc -Od on reference gives 8 instead of 7 in O[1]."
    assert after("+ 2", "+ 3").wrong["O"].tolist() == [False] * 4 + [True] * 4
    assert after("+ 2", "+ x").verdict is Verdict.COMPILE_ERROR and not after("+ 2", "+ x").builds
    zeros = table[Experiment(build, inputs=Inputs("zeros", (("O", bytes(8)),)))]
    assert zeros.passes and np.frombuffer(zeros.outputs["O"], "i4").tolist() == [0, 2]
