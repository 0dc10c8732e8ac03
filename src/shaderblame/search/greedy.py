"""Greedy shrinking of any kind of value: HLSL text, LLVM IR or a typed tree.

A pass proposes smaller versions of a value, boldest first, and may be wrong in any way. The search takes the
first proposal that is still interesting, and goes on until no pass makes progress. Several proposals may be
tested at once, but the first in the pass's order wins, so the result does not depend on `jobs`.
"""

import math
import time
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Generic, TypeVar

from shaderblame.isolation import interrupt_all
from shaderblame.isolation.threads import ThreadPool
from shaderblame.own_bugs import contained

T = TypeVar("T")

LOOKAHEAD = 3
"""How many proposals for each job may be tested before the outcome of an earlier one is known."""
MOST_SETBACKS = 2
MOST_UNCONFIRMED_STEPS = 48
RETRY_FACTOR = 4
"""Moves that failed are tried again once the value has become this many times smaller."""


@dataclass(frozen=True, slots=True)
class Move(Generic[T]):
    """A proposal that is only built when its turn comes."""

    make: Callable[[], T | None]
    """Returns None if the move does not apply after all."""
    identity: Hashable = None
    """Equal for the same move on a later value, so that a move that failed waits for the next round.

    A move without one is identified by its position among the proposals of its pass.
    """


Pass = Callable[[T], Iterable[T | Move[T]]]


@dataclass(slots=True)
class Statistics:
    """What one pass has cost and gained."""

    tested: int = 0
    accepted: int = 0
    seconds: float = 0


class OutOfTime(Exception):
    pass


@dataclass
class Shrinker(Generic[T]):
    """One search. `best` and `confirmed` are valid at any moment, also after Ctrl-C."""

    best: T
    is_interesting: Callable[[T, T], bool]
    """Asked of a candidate and of the value that it was made from."""
    size: Callable[[T], tuple[Any, ...]] | None = None
    """Each step must make this smaller. Without it any new value is a step, so passes must not grow one."""
    key: Callable[[T], Hashable] = lambda value: value
    """Values with equal keys are the same value. The search never returns to one."""
    confirms: Callable[[T], bool] = lambda value: True
    """A costly condition. It is asked at checkpoints, and at every step once it has failed twice."""
    jobs: int = 1
    deadline: float = math.inf
    """On the clock of `time.monotonic`."""
    stop: Event = field(default_factory=Event)
    """Another thread sets this to end the search early."""
    on_progress: Callable[[T], None] = lambda value: None

    def __post_init__(self) -> None:
        self.confirmed = self.best
        self.statistics: dict[Pass[T], Statistics] = defaultdict(Statistics)
        self.unconfirmed: list[T] = []
        self.setbacks = 0
        self.visited = {self.key(self.best)}
        self.refused: set[Hashable] = set()
        self.running: set[Future[T | None]] = set()

    def run(self, *phases: Sequence[Pass[T]], opening: Sequence[Pass[T]] = ()) -> bool:
        """Shrink until no pass makes progress, and return True, or until time runs out.

        The `opening` passes run once, in order. A later phase runs only when the earlier ones are stuck.
        """
        with ThreadPool(self.jobs) as self.pool:
            try:
                for propose in opening:
                    self.exhaust(propose)
                while True:
                    progressed = any(self.run_round(passes) for passes in phases)
                    if self.checkpoint() and not progressed:
                        return True
            except OutOfTime:
                self.pool.abandon(self.running)
                return False
            except KeyboardInterrupt:
                self.pool.abandon(self.running, interrupt_all)
                raise

    def bulk(self, value: T) -> float:
        """The first component of the size. The others only break ties."""
        return self.size(value)[0] if self.size else 0

    def run_round(self, passes: Sequence[Pass[T]]) -> bool:
        """Run every pass. Return whether that has gained enough for another round to be worth its cost."""
        self.refused.clear()
        start, position, bulk = self.best, 0, self.bulk(self.best)
        while position < len(passes):
            before = self.best
            self.exhaust(passes[position])
            if RETRY_FACTOR * self.bulk(self.best) < bulk:
                self.refused.clear()
                bulk = self.bulk(self.best)
            if len(self.unconfirmed) > MOST_UNCONFIRMED_STEPS and not self.checkpoint():
                continue
            # A step that only breaks a tie seldom helps the earlier passes, so they wait for the next round.
            position = 0 if self.bulk(self.best) < self.bulk(before) else position + 1
        return self.bulk(self.best) < self.bulk(start) if self.size else self.best is not start

    def exhaust(self, propose: Pass[T]) -> None:
        statistics, started = self.statistics[propose], time.monotonic()
        with contained("a step of reduction"):
            while (better := self.first_better(propose)) is not None:
                self.best = better
                self.visited.add(self.key(better))
                self.unconfirmed.append(better)
                statistics.accepted += 1
                self.on_progress(better)
        statistics.seconds += time.monotonic() - started

    @property
    def confirms_each_step(self) -> bool:
        return self.setbacks >= MOST_SETBACKS

    def checkpoint(self) -> bool:
        """Ask the costly condition. If it fails, go back to the last step at which it held."""
        steps, self.unconfirmed = self.unconfirmed, []
        if self.confirms_each_step or not steps or self.confirms(self.best):
            self.confirmed = self.best
            return True
        first_bad = bisect_left(steps[:-1], True, key=lambda step: not self.confirms(step))
        self.best = self.confirmed = steps[first_bad - 1] if first_bad else self.confirmed
        self.visited -= {self.key(step) for step in steps[first_bad + 1 :]}
        self.setbacks += 1
        return False

    def attempt(self, current: T, proposal: T | Move[T], statistics: Statistics) -> T | None:
        with contained("a step of reduction"):
            candidate = proposal.make() if isinstance(proposal, Move) else proposal
            if candidate is None or self.key(candidate) in self.visited:
                return None
            if self.size and self.size(candidate) >= self.size(current):
                return None
            statistics.tested += 1
            if self.is_interesting(candidate, current):
                return candidate if not self.confirms_each_step or self.confirms(candidate) else None
        return None

    def untried(self, propose: Pass[T]) -> Iterator[tuple[Hashable, T | Move[T]]]:
        for position, proposal in enumerate(propose(self.best)):
            identity = proposal.identity if isinstance(proposal, Move) else None
            if (name := (propose, position) if identity is None else identity) not in self.refused:
                self.check_time()
                yield name, proposal

    def check_time(self) -> None:
        if time.monotonic() > self.deadline or self.stop.is_set():
            raise OutOfTime

    def first_better(self, propose: Pass[T]) -> T | None:
        current, waiting, statistics = self.best, self.untried(propose), self.statistics[propose]
        queue: deque[tuple[Hashable, Future[T | None]]] = deque()
        while True:
            while queue and queue[0][1].done():
                name, future = queue.popleft()
                if (better := future.result()) is not None:
                    return better
                self.refused.add(name)
            self.check_time()
            self.running = {future for future in self.running if not future.done()}
            decided = any(future.done() and future.result() is not None for _, future in queue)
            has_room = len(self.running) < self.jobs and len(queue) < LOOKAHEAD * self.jobs
            if has_room and not decided:
                if following := next(waiting, None):
                    future = self.pool.submit(self.attempt, current, following[1], statistics)
                    queue.append((following[0], future))
                    self.running.add(future)
                    continue
                if not queue:
                    return None
            wait(self.running, timeout=1, return_when=FIRST_COMPLETED)


def shrink(
    start: T,
    passes: Sequence[Pass[T]],
    is_interesting: Callable[[T], bool],
    *,
    size: Callable[[T], tuple[Any, ...]] | None = None,
    key: Callable[[T], Hashable] = lambda value: value,
    deadline: float = math.inf,
) -> T:
    """The smallest interesting value found before the deadline. `start` must be interesting.

    No value is tested twice. The arguments mean what they do for `Shrinker`.
    """
    answers: dict[Hashable, bool] = {}

    def remembered(candidate: T, earlier: T) -> bool:
        if (name := key(candidate)) not in answers:
            answers[name] = is_interesting(candidate)
        return answers[name]

    shrinker = Shrinker(start, remembered, size, key, deadline=deadline)
    shrinker.run(passes)
    return shrinker.best
