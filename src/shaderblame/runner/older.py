"""Compare the suspect with an older build of the same compiler."""

import functools
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

from shaderblame.compilers import Compiler
from shaderblame.compilers.disassembly import disassembly
from shaderblame.isolation import Limits
from shaderblame.model import Binary, Fault, Form, Result
from shaderblame.model.since import ChangeKind, kind_of_change
from shaderblame.runner.runner import Runner, Trial

BUILD_STAMPS = re.compile(
    r'(?m)^(?:!\d+ = !\{!"[^"]*(?:clang version|dxc)[^"]*"\}'
    r"|; shader hash: \w+|(?:; ModuleID|source_filename) = .*)$"
)
TYPE_NAME = r'%(?:"[^"]*"|[-\w.$]+)'
INTRINSIC = re.compile(r'@(?:"llvm\.[^"]*"|llvm\.[-\w.$]+)')
SPIRV_GENERATOR = slice(8, 12)


def with_numbered_types(module: str) -> str:
    """LLVM appends numbers to the names of structs, which depend on what that process has compiled before."""
    numbers = {name: f"%type{n}" for n, name in enumerate(re.findall(rf"(?m)^({TYPE_NAME}) = type ", module))}
    module = re.sub(TYPE_NAME, lambda name: numbers.get(name[0], name[0]), module)
    # The name of an overloaded intrinsic repeats those of its operands' types.
    return INTRINSIC.sub(lambda name: re.sub(r"\.\d+", "", name[0]), module)


def without_build_stamps(binary: Binary, limits: Limits) -> bytes:
    """The code, without what a compiler records of its own version and of the file."""
    if binary.form is Form.SPIRV:
        return binary.code[: SPIRV_GENERATOR.start] + binary.code[SPIRV_GENERATOR.stop :]
    return with_numbered_types(BUILD_STAMPS.sub("", disassembly(binary, limits))).encode() or binary.code


@functools.lru_cache(128)
def is_same_code(old: Binary, new: Binary, limits: Limits) -> bool:
    return old.form is new.form and (
        old.code == new.code or without_build_stamps(old, limits) == without_build_stamps(new, limits)
    )


@dataclass
class OlderBuild:
    runner: Runner
    compiler: Compiler
    reused: list[Result] = field(default_factory=list)

    def run(self, trial: Trial) -> Result:
        """The older build's result of the suspect's trial."""
        return self.runner.run_steadily(replace(trial, compiler=self.compiler))

    def is_regression(self, trial: Trial, result: Result) -> bool:
        return result.verdict.failed and kind_of_change(self.run(trial), result) is ChangeKind.REGRESSION

    def run_suspect(self, trial: Trial, before: Result) -> Result:
        """Where both builds give the same binaries, the older build's result is the suspect's too."""
        if not (before.form and self.gives_same_binaries(trial)):
            return self.runner.run_steadily(trial)
        self.reused.append(before)
        return replace(before, compiler=trial.compiler.name)

    def gives_same_binaries(self, trial: Trial) -> bool:
        runner, older, device = self.runner, replace(trial, compiler=self.compiler), trial.device
        if (features := runner.features(trial.compiler, device)) == runner.features(self.compiler, device):
            with suppress(Fault):
                return all(
                    is_same_code(
                        runner.binary_for(device, older.compiler_of(shader), shader),
                        runner.binary_for(device, trial.compiler_of(shader), shader),
                        runner.limits,
                    )
                    for shader in trial.case.plan(features).shaders
                )
        return False
