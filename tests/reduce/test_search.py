"""The search, over lists of declarations and with no compiler."""

import os
import re
import signal
import threading
import time
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import posix_only

from shaderblame.hlsl.source.tokens import Edit
from shaderblame.model import Dispatch, Shader
from shaderblame.own_bugs import OwnBug
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.passes.statements import halvings
from shaderblame.reduce.search import OutOfTime, Search

NAMES = [f"w{i}" for i in range(12)]
START = Candidate(Dispatch(Shader("words", " ".join(f"int {name} ;" for name in NAMES)), ()), {})
subsets = st.frozensets(st.sampled_from(NAMES), min_size=1, max_size=4)


def words(current):
    return frozenset(current.source.split()[1::3])


def delete_words(current):
    spans = [found.span() for found in re.finditer(r"int \w+ ;", current.source)]
    return (Change([Edit(*span) for span in chosen]) for chosen in halvings(spans))


def search_for(fails, passes=(delete_words,), **options):
    return Search(START, (), passes, lambda candidate, earlier: fails(words(candidate)), **options)


def result_of(fails, **options):
    (search := search_for(fails, **options)).run()
    return words(search.best)


@settings(max_examples=15)
@given(st.lists(subsets, min_size=1, max_size=3))
def test_the_result_is_a_minimal_cause_and_does_not_depend_on_the_jobs(causes):
    alone, together = (result_of(lambda kept: any(c <= kept for c in causes), jobs=jobs) for jobs in (1, 4))
    assert alone == together
    assert alone in causes
    assert not any(cause < alone for cause in causes)


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_under_any_predicate_the_result_fails_and_no_word_can_go(seed):
    def fails(kept):
        return len(kept) == len(NAMES) or hash((seed, *sorted(map(NAMES.index, kept)))) % 3 == 0

    result = result_of(fails, jobs=2)
    assert fails(result)
    assert not any(fails(result - {word}) for word in result)


@settings(max_examples=15)
@given(subsets, subsets)
def test_the_costly_condition_holds_of_the_result(cause, stage):
    assert (
        result_of(lambda kept: cause <= kept, confirms=lambda current: stage <= words(current))
        == cause | stage
    )


def test_the_costly_condition_is_seldom_asked_while_it_holds():
    asked, steps = [], []
    result_of(
        lambda kept: {"w3", "w10"} <= kept, confirms=lambda d: not asked.append(d), on_progress=steps.append
    )
    assert 0 < len(asked) <= 2 < len(steps)


def test_a_bug_in_a_pass_is_reported_and_costs_only_its_own_moves():
    def confused(current):
        yield from islice(delete_words(current), 1)
        raise IndexError

    with pytest.warns(OwnBug, match="IndexError"):
        assert result_of(lambda kept: "w5" in kept, passes=(confused, delete_words)) == {"w5"}


def test_out_of_time_the_best_so_far_stands():
    search = search_for(lambda kept: "w11" in kept)
    search.on_progress = lambda current: setattr(search, "deadline", time.monotonic() - 1)
    with pytest.raises(OutOfTime):
        search.run()
    assert words(search.best) == set(NAMES[6:])


@posix_only
def test_after_ctrl_c_the_best_so_far_stands_and_no_thread_is_left():
    def fails(kept):
        if len(kept) == 3:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.1)
        return "w11" in kept

    threads, search = threading.active_count(), search_for(fails)
    with pytest.raises(KeyboardInterrupt):
        search.run()
    assert words(search.best) == set(NAMES[6:])
    assert threading.active_count() == threads
