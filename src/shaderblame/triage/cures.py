"""Changes to a shader that keep its meaning. One that cures two failures is evidence of one cause."""

from dataclasses import dataclass, replace

from shaderblame import cache
from shaderblame.compilers import Compiler
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Features, Shader, Target

MOST_ARGUMENTS = 3
LANES = """
template <typename T> T shaderblame_lane(T scalar, int i) { return scalar; }
template <typename T, int N> T shaderblame_lane(vector<T, N> whole, int i) { return whole[i]; }
"""
BY_LANE = """
template <typename R, {types}> R shaderblame_by_lane(R result, {parameters}) {{
  return {function}({arguments});
}}
template <typename R, int N, {types}> vector<R, N> shaderblame_by_lane(vector<R, N> result, {parameters}) {{
  for (int i = 0; i < N; ++i) result[i] = {function}({lanes});
  return result;
}}
"""
REDIRECT = "#define {0}(...) shaderblame_by_lane((__typeof__({0}(__VA_ARGS__)))0, __VA_ARGS__)\n"


def by_lane_prelude(function: str) -> str:
    overloads = (
        BY_LANE.format(
            function=function,
            types=", ".join(f"typename T{i}" for i in range(count)),
            parameters=", ".join(f"T{i} a{i}" for i in range(count)),
            arguments=", ".join(f"a{i}" for i in range(count)),
            lanes=", ".join(f"shaderblame_lane(a{i}, i)" for i in range(count)),
        )
        for count in range(1, MOST_ARGUMENTS + 1)
    )
    return LANES + "".join(overloads) + REDIRECT.format(function)


@dataclass(frozen=True, slots=True)
class LaneByLane:
    """The compiler, on shaders whose every call of one intrinsic is made once for each component."""

    compiler: Compiler
    function: str
    from_source = True

    def __str__(self) -> str:
        return f"calling `{self.function}` once for each component"

    @property
    def name(self) -> str:
        return self.compiler.name

    @property
    def version(self) -> str:
        return self.compiler.version

    @property
    def identity(self) -> str:
        return cache.key(self.compiler.identity, by_lane_prelude(self.function))

    @property
    def features(self) -> Features:
        return self.compiler.features

    def command(self, shader: Shader, target: Target) -> list[str]:
        return []

    def compile(self, shader: Shader, target: Target, limits: Limits) -> Binary:
        changed = replace(shader, source=by_lane_prelude(self.function) + shader.source)
        return self.compiler.compile(changed, target, limits)
