"""Find the promise in the front end's IR on which a miscompiling pass of the optimiser relies.

The reference device does not check these promises in full. If one is false, IR that passes has undefined
behaviour all the same, and the pass that exploits it is innocent.
"""

import re
from dataclasses import replace

from shaderblame.compilers import Staged
from shaderblame.model import Verdict
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.stage_ir import text_of

PROMISES = {
    "alignments": (r"(?m)^( +(?:\S+ = load|store) .*, align) \d+", r"\1 1"),
    "lifetime markers": (r"(?m)^ +call void @llvm\.lifetime\..*\n", ""),
    "`!tbaa` metadata": (r", !tbaa(?:\.struct)? !\d+", ""),
    "`noalias` attributes": (r" noalias\b", ""),
}
"""Each with a pattern and its replacement, which takes the promise back."""


def needed_promise(setup: Setup, failure: Failure) -> str:
    """The first without which the optimised IR passes. Empty if there is none."""
    compiler, shader, target = setup.suspect, failure.shaders[0], failure.target
    if not isinstance(compiler, Staged) or len(failure.shaders) > 1:
        return ""
    optimiser = compiler.before_back_end(target).from_ir()

    def verdict(module: str) -> Verdict:
        test = failure.test.with_shaders([replace(shader, source=module, defines=())])
        return setup.retry(failure.with_test(test), optimiser, setup.reference).verdict

    module = text_of(setup, compiler.after_front_end(target), shader, target)
    if not module or verdict(module) not in (Verdict.WRONG, Verdict.UNDEFINED):
        return ""
    weaker = {name: re.sub(*edit, module) for name, edit in PROMISES.items()}
    return next(
        (name for name, text in weaker.items() if text != module and verdict(text) is Verdict.PASS), ""
    )
