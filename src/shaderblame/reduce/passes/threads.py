"""Run fewer threads and groups."""

from collections.abc import Iterator, Sequence

import numpy as np

from shaderblame.reduce.draft import NUMTHREADS, Change, Draft
from shaderblame.reduce.hlsl_types import written
from shaderblame.reduce.passes.values import Observer
from shaderblame.reduce.syntax import SEMANTIC
from shaderblame.reduce.tokens import Edit

ONE = (1, 1, 1)
GUESSES = 6


def with_threads(draft: Draft, counts: Sequence[int]) -> list[Edit]:
    text = f"[ numthreads ( {' , '.join(map(str, counts))} ) ]"
    return [Edit(*found.span(), text) for found in NUMTHREADS.finditer(draft.program.source)]


def pinned(draft: Draft, identifiers: dict[str, Sequence[int]]) -> list[Edit]:
    """The entry point's parameters with those semantics become constants."""
    if not (entry := draft.entry):
        return []
    kept, constants = [], []
    for parameter in draft.program.parameters(entry):
        semantic = SEMANTIC.search(parameter.declaration.text)
        type = draft.program.declared_type(parameter)
        if semantic and type.numeric and (value := identifiers.get(semantic[0].split()[-1].lower())):
            constants.append(f"{type} {parameter.name} = {written(type, value[: type.components])} ;")
        else:
            kept.append(parameter.declaration.text)
    start = entry.declaration["body"].start + 1
    return [
        entry.declarator["parameters"].becomes(f"( {' , '.join(kept)} )"),
        Edit(start, start, " ".join(constants)),
    ]


def identifiers(draft: Draft, number: int) -> dict[str, Sequence[int]]:
    """The system values of the thread that is at that place in the dispatch."""
    threads = np.array(draft.threads)
    place = np.array(np.unravel_index(number, threads * draft.dispatch.groups, order="F"))
    return {
        "sv_dispatchthreadid": place.tolist(),
        "sv_groupid": (place // threads).tolist(),
        "sv_groupthreadid": (place % threads).tolist(),
        "sv_groupindex": [int(np.ravel_multi_index(tuple(place % threads), draft.threads, order="F"))],
    }


def keep_one_thread(observer: Observer, draft: Draft) -> Iterator[Change]:
    """Threads often write the element with their own number, so wrong elements are good guesses."""
    single = with_threads(draft, ONE)
    count = draft.thread_count
    if not draft.threads:
        yield Change(single, groups=ONE)
        return
    guesses = [*observer.wrong_elements(draft)[:2], 0, 1, count - 1, count // 2 + 1, 2, 3]
    for number in list(dict.fromkeys(guess % count for guess in guesses))[:GUESSES]:
        yield Change(single + pinned(draft, identifiers(draft, number)), groups=ONE)
    yield Change(single, groups=ONE)


def halve_threads(draft: Draft) -> Iterator[Change]:
    def smaller(counts: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        for axis, count in enumerate(counts):
            for less in sorted({1, 2, 4, count // 4, count // 2} - {0}):
                if less < count:
                    x, y, z = (less if i == axis else n for i, n in enumerate(counts))
                    yield x, y, z

    yield from (Change(groups=groups) for groups in smaller(draft.dispatch.groups))
    yield from (Change(with_threads(draft, counts)) for counts in smaller(draft.threads))
