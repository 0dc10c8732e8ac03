"""Greedy search over the passes' proposals. It knows nothing of compilers."""

import time
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from threading import Event

from shaderblame.isolation import interrupt_all
from shaderblame.isolation.threads import ThreadPool
from shaderblame.own_bugs import contained
from shaderblame.reduce.candidate import Candidate, Change, Deferred, Pass, ends

LOOKAHEAD = 3
"""Proposals for each job that may be judged before an earlier one's outcome is known."""
MOST_SETBACKS = 2
MOST_UNCONFIRMED_STEPS = 48


class OutOfTime(Exception):
    pass


def identity(proposal: Change | Deferred, current: Candidate) -> object:
    """Equal for the same move at the same place, though the rest of the shader has changed."""
    if isinstance(proposal, Deferred):
        return proposal.identity
    edits = tuple((current.place(edit), ends(edit.text)) for edit in proposal.edits)
    return edits, proposal.groups, tuple(proposal.buffers.items())


@dataclass(slots=True)
class Search:
    """Takes the first proposal that works, in the passes' order, so the result does not depend on `jobs`."""

    best: Candidate
    opening: Sequence[Pass]
    """These run once, in order."""
    passes: Sequence[Pass]
    """These run until none makes progress."""
    still_fails: Callable[[Candidate, Candidate], bool]
    """Asked of a candidate, with the candidate that it came from."""
    confirms: Callable[[Candidate], bool] = lambda current: True
    """A costly condition, which is asked at checkpoints, and at every step once it has failed often."""
    jobs: int = 1
    deadline: float = float("inf")
    on_progress: Callable[[Candidate], None] = lambda current: None
    stop: Event = field(default_factory=Event)
    """With it, another thread can end the time."""
    confirmed: Candidate = field(init=False)
    steps: list[Candidate] = field(default_factory=list)
    """Those since the last checkpoint."""
    setbacks: int = 0
    banned: set[object] = field(default_factory=set)
    refused: set[object] = field(default_factory=set)
    running: set[Future[Candidate | None]] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.confirmed = self.best

    @property
    def wary(self) -> bool:
        return self.setbacks >= MOST_SETBACKS

    def run(self) -> None:
        """Raises `OutOfTime` or `KeyboardInterrupt`. `best` and `confirmed` hold at any moment."""
        with ThreadPool(self.jobs) as pool:
            try:
                for opening in self.opening:
                    self.exhaust(pool, opening, tidy=True)
                while True:
                    before = self.best
                    # A fault may need code that computes nothing, so the second round leaves it.
                    self.descend(pool, tidy=True)
                    if self.best is before:
                        self.descend(pool, tidy=False)
                    if self.checkpoint() and self.best is before:
                        return
            except OutOfTime:
                pool.abandon(self.running)
                raise
            except KeyboardInterrupt:
                pool.abandon(self.running, interrupt_all)
                raise

    def exhaust(self, pool: ThreadPool, propose: Pass, tidy: bool) -> None:
        with contained("a step of reduction"):
            while better := self.first_better(pool, propose(self.best), tidy):
                self.best = better
                self.steps.append(better)
                self.on_progress(better)

    def descend(self, pool: ThreadPool, tidy: bool) -> None:
        self.refused.clear()
        position, size = 0, self.best.size[0]
        while position < len(self.passes):
            before = self.best
            self.exhaust(pool, self.passes[position], tidy)
            if 4 * self.best.size[0] < size:
                self.refused.clear()
                size = self.best.size[0]
            if len(self.steps) > MOST_UNCONFIRMED_STEPS and not self.checkpoint():
                continue
            # Mere polish seldom opens a way for the bolder passes, so they wait for the next round.
            position = 0 if self.best.size[0] < before.size[0] else position + 1

    def checkpoint(self) -> bool:
        """If the condition no longer holds, the search goes back to a step at which it did."""
        steps, self.steps = self.steps, []
        if holds := self.wary or not steps or self.confirms(self.best):
            self.confirmed = self.best
        else:
            first_bad = bisect_left(steps[:-1], True, key=lambda step: not self.confirms(step))
            self.best = self.confirmed = steps[first_bad - 1] if first_bad else self.confirmed
            self.banned.add(steps[first_bad].key)
            self.setbacks += 1
        return holds

    def attempt(self, current: Candidate, proposal: Change | Deferred, tidy: bool) -> Candidate | None:
        with contained("a step of reduction"):
            change = proposal.work_out() if isinstance(proposal, Deferred) else proposal
            if change and (candidate := current.changed(change, tidy)).size < current.size:
                if candidate.key in self.banned:
                    return None
                works = self.still_fails(candidate, current) and (not self.wary or self.confirms(candidate))
                return candidate if works else None
        return None

    def first_better(
        self, pool: ThreadPool, proposals: Iterable[Change | Deferred], tidy: bool
    ) -> Candidate | None:
        current = self.best
        named = ((identity(proposal, current), proposal) for proposal in proposals)
        waiting = ((name, proposal) for name, proposal in named if name not in self.refused)
        queue: deque[tuple[object, Future[Candidate | None]]] = deque()
        while True:
            while queue and queue[0][1].done():
                name, future = queue.popleft()
                if better := future.result():
                    return better
                self.refused.add(name)
            if time.monotonic() > self.deadline or self.stop.is_set():
                raise OutOfTime
            self.running = {future for future in self.running if not future.done()}
            decided = any(future.done() and future.result() for _, future in queue)
            has_room = len(self.running) < self.jobs and len(queue) < LOOKAHEAD * self.jobs
            if has_room and not decided:
                if following := next(waiting, None):
                    future = pool.submit(self.attempt, current, following[1], tidy)
                    queue.append((following[0], future))
                    self.running.add(future)
                    continue
                if not queue:
                    return None
            wait(self.running, timeout=1, return_when=FIRST_COMPLETED)
