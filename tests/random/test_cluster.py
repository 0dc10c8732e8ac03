"""Dask workers make and compile random programs."""

from contextlib import closing

import pytest
from commands.test_cluster import cluster  # noqa: F401 (a fixture)
from faults import Sabotaged
from support import PLAIN

from shaderblame.api.job import open_runner
from shaderblame.compilers import find_compiler
from shaderblame.fuzz.packs import results_of
from shaderblame.model import Verdict
from shaderblame.runner import Trial
from shaderblame.suites.random import case as random_case


def test_only_workers_with_the_same_build_generate_and_compile(cluster, monkeypatch, capsys):  # noqa: F811
    runner, (device,) = open_runner({"scheduler": cluster[0].scheduler.address})
    dxc, cases = find_compiler("dxc"), [random_case.RandomCase(0, n, PLAIN) for n in range(8)]
    with closing(runner):
        with monkeypatch.context() as here:
            here.setattr(random_case, "generated", lambda *_: pytest.fail("generated here"))
            here.setattr(runner, "builds", type("NoBuilds", (), {"plainly": False}))
            results = results_of(cases, lambda case: runner.run(Trial(case, dxc, device)))
            assert [result.verdict for _, result in results] == [Verdict.PASS] * 8
        another = Sabotaged(dxc)
        another.name = dxc.name
        assert runner.run(Trial(cases[0], another, device)).verdict is Verdict.PASS
    assert "2 Dask workers lack this build" in capsys.readouterr().err
