import itertools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shaderblame.triage.blame.attribute import Attribution, NoBlame, attribute

SHADERS = [f"s{i}" for i in range(40)]
shader_sets = st.frozensets(st.sampled_from(SHADERS[::3]), min_size=1, max_size=3)


@given(
    st.lists(shader_sets, min_size=1, max_size=4),
    st.lists(shader_sets, max_size=3),
    st.frozensets(st.sampled_from(SHADERS)),
)
def test_exactly_the_minimal_causes_are_found_whatever_the_hints(causes, known, likely):
    attribution = attribute(SHADERS, lambda chosen: any(cause <= chosen for cause in causes), known, likely)
    assert sorted(map(sorted, attribution.causes)) == sorted(
        sorted(cause) for cause in set(causes) if not any(other < cause for other in causes)
    )


@given(st.integers(0, 2**32))
def test_even_where_faults_mask_each_other_every_claim_was_seen(seed):
    rng, shaders = random.Random(seed), SHADERS[:4]
    table = {frozenset(s): rng.random() < 0.5 for n in range(5) for s in itertools.combinations(shaders, n)}
    table |= {frozenset(): False, frozenset(shaders): True}
    causes = attribute(shaders, table.__getitem__).causes
    assert causes
    assert all(table[cause] and not any(table[cause - {shader}] for shader in cause) for cause in causes)


def test_a_failing_baseline_blames_nobody():
    assert attribute(SHADERS, lambda chosen: True) == Attribution(excuse=NoBlame.BASELINE_FAILS)


@pytest.mark.parametrize("period", [2, 3, 5])
def test_a_periodic_failure_is_flaky(period):
    runs = itertools.count(1)
    assert attribute(SHADERS, lambda chosen: next(runs) % period == 0) == Attribution(excuse=NoBlame.FLAKY)


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.5, 0.7, 0.9])
def test_random_failures_blame_nobody(rate):
    rng = random.Random(1)
    assert not any(attribute(SHADERS, lambda chosen: rng.random() < rate).causes for _ in range(1000))
