"""The state of a program that is being generated. Makers call it to generate their parts."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any, TypeVar

from shaderblame.hlsl.types import Type, leaves
from shaderblame.suites.random import weights
from shaderblame.suites.random.tree.nodes import Invalid, Node, require
from shaderblame.suites.random.tree.places import Variable
from shaderblame.suites.random.tree.program import Settings, features_of
from shaderblame.suites.random.tree.scalars import FLOATS, SIGNED, bounds
from shaderblame.suites.random.tree.syntax import Block, Expression, Statement
from shaderblame.suites.random.tree.types import Struct, size, traits
from shaderblame.suites.random.tree.values import Cast, Given

T = TypeVar("T")
Maker = TypeVar("Maker", bound=Callable)
MAKERS: dict[str, Callable] = {}
"""The maker of each feature. A maker raises `Invalid` if it cannot generate what is asked for."""
ATTEMPTS = 6
MOST_SCALARS = 40
Avoided = Collection[frozenset[str]]
"""Sets of features. No program may have all the features of any one set."""


def is_avoided(features: frozenset[str], avoided: Avoided) -> bool:
    return any(map(features.issuperset, avoided))


def registering(makers: dict[str, Callable]) -> Callable[..., Callable[[Maker], Maker]]:
    """A decorator that adds a maker for the named features.

    The maker of several features is told which one is wanted, after its other arguments.
    """

    def makes(*features: str) -> Callable[[Maker], Maker]:
        def register(maker: Maker) -> Maker:
            for feature in features:
                makers[feature] = (
                    maker if len(features) == 1 else lambda *given, name=feature: maker(*given, name)
                )
            return maker

        return register

    return makes


makes = registering(MAKERS)


@dataclass(slots=True)
class Scope:
    statements: list[Statement] = field(default_factory=list)
    variables: list[Variable] = field(default_factory=list)
    fixed: tuple[Variable, ...] = ()
    """The variables that must not be written."""
    jumps: tuple[str, ...] = ()
    depth: int = 0
    returns: Type | None = None
    """The result type of the enclosing function, or None in `main`."""
    closed: bool = False
    """Whether code here must not use globals or other structs, so that it has no side effects."""
    constant: bool = False
    """Whether it has only constants, so that the front end can work out its values."""
    lockstep: bool = True
    """Whether the language defines which threads execute this code together."""


class Builder:
    def __init__(self, random: Random, table: weights.Weights, settings: Settings, avoided: Avoided) -> None:
        self.random, self.weights, self.settings = random, table, settings
        self.avoided, self.uses = avoided, features_of(settings)
        self.scope = Scope()
        self.globals: list[Variable] = []
        self.structs: list[Struct] = []
        self.names = 0
        self.depth = 0
        """How many more levels an expression may have."""

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def chance(self, probability: str | float) -> bool:
        return self.random.random() < (
            self.weights[probability] if isinstance(probability, str) else probability
        )

    def one_of(self, choices: Sequence[T]) -> T:
        require(choices)
        return self.random.choice(choices)

    def pick(self, features: Iterable[str]) -> str:
        require(names := list(features))
        return self.random.choices(names, [self.weights[name] + 0.01 for name in names])[0]

    def make(self, features: Iterable[str], *arguments: Any) -> Any:
        """Generate one of those features. What a failed attempt has declared is removed again."""
        names = list(features)
        for _ in range(min(ATTEMPTS, len(names))):
            names.remove(name := self.pick(names))
            with suppress(Invalid), self.tentatively():
                count, made = len(self.scope.statements), self.run_maker(name, *arguments)
                self.check([made, *self.scope.statements[count:]])
                return made
        raise Invalid

    def run_maker(self, name: str, *arguments: Any) -> Any:
        return MAKERS[name](self, *arguments)

    def check(self, parts: Iterable[object]) -> None:
        """Raise `Invalid` if the parts complete a set that must be avoided. An early check saves work."""
        uses = [
            traits(p) if isinstance(p, Type) else features_of(p) for p in parts if isinstance(p, Type | Node)
        ]
        require(not is_avoided(self.uses.union(*uses), self.avoided))

    def growing_lists(self) -> list[list]:
        """What a maker adds to, and a failed attempt must take back."""
        return [self.scope.statements, self.scope.variables, self.globals]

    @contextmanager
    def tentatively(self) -> Iterator[None]:
        lists = self.growing_lists()
        lengths, uses = list(map(len, lists)), self.uses
        try:
            yield
        except Invalid:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            self.uses = uses
            raise

    @contextmanager
    def inside(self, **changes: Any) -> Iterator[Scope]:
        outer = self.scope
        fresh: dict[str, Any] = {
            "statements": [],
            "variables": list(outer.variables),
            "depth": outer.depth + 1,
        }
        self.scope = replace(outer, **fresh | changes)
        try:
            yield self.scope
        finally:
            self.scope = outer

    def add(self, statement: Statement, *declared: Variable) -> None:
        self.scope.statements.append(statement)
        self.scope.variables += declared

    def statement(self) -> None:
        self.make(weights.STATEMENTS)

    def block(self, most: int = 2, **changes: Any) -> Block:
        require(self.scope.depth < 3)
        with self.inside(**changes) as scope:
            for _ in range(self.random.choice((1, 1, most))):
                self.make(name for name in weights.STATEMENTS if name != "declaration")
        return tuple(scope.statements)

    def type(self, *forms: str) -> Type:
        """A type that has one of those forms, or any form if none is given."""
        forms = forms or tuple(weights.TYPES)
        type = self.make(form for form in forms if not (self.scope.closed and form in ("struct", "enum")))
        require(size(type) <= MOST_SCALARS)
        return type

    def numeric(self) -> Type:
        return self.type("scalar", "vector", "matrix")

    def scalar(self, among: Iterable[str] = weights.SCALARS) -> str:
        return self.pick(among)

    def expression(self, type: Type, depth: int | None = None) -> Expression:
        """An expression of that type with no side effect. By default it is one level below the current."""
        outer, self.depth = self.depth, self.depth - 1 if depth is None else depth
        try:
            if self.depth > 0:
                with suppress(Invalid):
                    return self.make_of(weights.EXPRESSIONS, type)
            return self.given(type) if type.numeric and self.chance(0.5) else MAKERS["variable"](self, type)
        finally:
            self.depth = outer

    def make_of(self, features: Iterable[str], type: Type) -> Expression:
        """If the feature cannot have that type, its maker chooses a similar one, and this adds a cast."""
        made = self.make(features, type)
        return made if made.type == type else Cast(type, made)

    def number(self, scalar: str) -> Any:
        if scalar == "bool":
            return self.random.getrandbits(1)
        if scalar in FLOATS:
            return self.random.randint(-12, 12) / self.random.choice((1, 1, 1, 2))
        low, high = bounds(scalar)
        if self.chance(0.04 if scalar in SIGNED else 0.2):
            return self.random.choice((low, high, high // 2 + 1, self.random.randint(low, high)))
        return self.random.randint(max(low, -12), 20)

    @property
    def has_threads(self) -> bool:
        return self.settings.threads > 1 and not self.scope.returns

    def given(self, type: Type, among: Sequence[Any] = (), constant: bool | None = None) -> Given:
        """Constants or inputs. They may differ between threads only if `constant` is None."""
        constant = self.scope.constant or constant
        varying = constant is None and self.has_threads and self.chance(0.6)
        constant = not varying and self.chance("constant") if constant is None else constant
        scalars = [leaf.scalar for leaf in leaves(type)] * (self.settings.threads if varying else 1)
        numbers = [self.random.choice(among) if among else self.number(scalar) for scalar in scalars]
        return Given(type, tuple(numbers), constant, varying)
