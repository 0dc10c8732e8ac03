"""Run fewer threads and groups."""

from collections.abc import Iterator, Sequence

import numpy as np

from shaderblame.hlsl.source.disguise import SEMANTIC
from shaderblame.hlsl.source.program import NUMTHREADS
from shaderblame.hlsl.source.tokens import Edit
from shaderblame.hlsl.types import written
from shaderblame.reduce.candidate import Candidate, Change
from shaderblame.reduce.passes.values import Observer

ONE = (1, 1, 1)
GUESSES = 6


def with_threads(current: Candidate, counts: Sequence[int]) -> list[Edit]:
    text = f"[ numthreads ( {' , '.join(map(str, counts))} ) ]"
    return [Edit(*found.span(), text) for found in NUMTHREADS.finditer(current.program.source)]


def pinned(current: Candidate, identifiers: dict[str, Sequence[int]]) -> list[Edit]:
    """Edits that turn the entry point's parameters with those semantics into constants."""
    if not (entry := current.entry):
        return []
    kept, constants = [], []
    for parameter in current.program.parameters(entry):
        semantic = SEMANTIC.search(parameter.declaration.text)
        type = current.program.declared_type(parameter)
        if semantic and type.numeric and (value := identifiers.get(semantic[0].split()[-1].lower())):
            constants.append(f"{type} {parameter.name} = {written(type, value[: type.components])} ;")
        else:
            kept.append(parameter.declaration.text)
    start = entry.declaration["body"].start + 1
    return [
        entry.declarator["parameters"].becomes(f"( {' , '.join(kept)} )"),
        Edit(start, start, " ".join(constants)),
    ]


def identifiers(current: Candidate, number: int) -> dict[str, Sequence[int]]:
    """The system values of the thread that is at that place in the dispatch."""
    threads = np.array(current.threads)
    place = np.array(np.unravel_index(number, threads * current.dispatch.groups, order="F"))
    return {
        "sv_dispatchthreadid": place.tolist(),
        "sv_groupid": (place // threads).tolist(),
        "sv_groupthreadid": (place % threads).tolist(),
        "sv_groupindex": [int(np.ravel_multi_index(tuple(place % threads), current.threads, order="F"))],
    }


def keep_one_thread(observer: Observer, current: Candidate) -> Iterator[Change]:
    """A thread often writes the element with its own number, so a wrong element suggests which to keep."""
    single = with_threads(current, ONE)
    count = current.thread_count
    if not count:  # the size of a group is not known, or the shader is only compiled
        yield Change(single, groups=min(ONE, current.dispatch.groups))
        return
    guesses = [*observer.wrong_elements(current)[:2], 0, 1, count - 1, count // 2 + 1, 2, 3]
    for number in list(dict.fromkeys(guess % count for guess in guesses))[:GUESSES]:
        yield Change(single + pinned(current, identifiers(current, number)), groups=ONE)
    yield Change(single, groups=ONE)


def halve_threads(current: Candidate) -> Iterator[Change]:
    def smaller(counts: Sequence[int]) -> Iterator[tuple[int, int, int]]:
        for axis, count in enumerate(counts):
            for less in sorted({1, 2, 4, count // 4, count // 2} - {0}):
                if less < count:
                    x, y, z = (less if i == axis else n for i, n in enumerate(counts))
                    yield x, y, z

    yield from (Change(groups=groups) for groups in smaller(current.dispatch.groups))
    yield from (Change(with_threads(current, counts)) for counts in smaller(current.threads))
