"""The stage at which a failure arises, and the builds that stop just before and just after it."""

from dataclasses import dataclass

from shaderblame.compilers import Compiler, Staged
from shaderblame.compilers.passes import PassRun, Stop
from shaderblame.compilers.signatures import VERIFIER
from shaderblame.devices import DeviceSpec
from shaderblame.model import Verdict
from shaderblame.triage.failures import Failure, Setup
from shaderblame.triage.locate.complaints import NOTE, first_complaint
from shaderblame.triage.locate.instructions import Instruction
from shaderblame.triage.locate.runs import verdict_with

FRONT_END, OPTIMISER, BACK_END = "frontend", "optimiser", "backend"
OUT_OF_MEMORY = "out of memory"


@dataclass(frozen=True, slots=True)
class Location:
    stage: str | None
    """A pass, by the name that `opt` and `llc` know, or a part of the compiler. None if it is unknown."""
    evidence: str
    """The experiment that shows it, in sentences."""
    runs: tuple[PassRun, ...] = ()
    """The run of the guilty pass, if that finishes. There are several where the IR between cannot be run."""
    passes: int | None = None
    """For a pass of the optimiser, the `-opt-bisect-limit` at which it is the last to run."""
    in_back_end: bool = False
    """Whether it takes the back end to show the failure."""
    instruction: str = ""
    """The instruction that a validator or LLVM's verifier rejects."""
    complaint: str = ""
    """If a pass of the back end leaves invalid IR, what is wrong with it."""
    undefined: str = ""
    """If undefined behaviour makes the output invalid, its kind."""
    cast_from: str = ""
    """If the validator rejects a cast of a pointer, what the memory holds: "struct", or a scalar type."""

    @property
    def is_pass(self) -> bool:
        return self.stage not in (None, FRONT_END, OPTIMISER, BACK_END)

    @property
    def is_left_by_back_end(self) -> bool:
        """Whether the back end is at fault only for not removing an instruction that it was given."""
        return bool(self.instruction) and not (self.runs and self.runs[0].in_back_end)

    @property
    def operation(self) -> str:
        """The kind of the rejected instruction, which other shaders with the same bug share."""
        return Instruction(self.instruction).kind if self.instruction else ""

    @property
    def fault(self) -> tuple[str | None, str]:
        """The stage and the operation, as far as other shaders with the same bug share them.

        Several passes of the optimiser may make an instruction that the back end fails to remove.
        """
        return BACK_END if self.is_left_by_back_end else self.stage, self.operation.replace("store ", "load ")


def unknown(reason: object) -> Location:
    return Location(None, f"The stage is unknown, because {str(reason).splitlines()[0].rstrip('.')}.")


def breaks_verifier(failure: Failure) -> bool:
    return failure.result.verdict is Verdict.INVALID and failure.result.signature.startswith(VERIFIER)


def rejects_a_type(failure: Failure, location: Location) -> bool:
    """Whether the validator names no instruction. The location's is then only one of many with that type."""
    is_from_validator = location.instruction and not location.complaint
    return bool(is_from_validator) and not NOTE.search(first_complaint(failure.result.detail))


def exhausts_a_limit(failure: Failure) -> bool:
    """Whether it ends at the limit on time or memory, which makes each further experiment slow."""
    return failure.result.verdict is Verdict.TIMEOUT or failure.result.signature == OUT_OF_MEMORY


def runs_wrongly(failure: Failure) -> bool:
    return failure.builds and failure.result.verdict is not Verdict.INVALID


def stage_device(setup: Setup, failure: Failure) -> DeviceSpec | None:
    """The device that can run a stopped compiler's IR."""
    return failure.device if failure.device.is_reference else setup.reference


def guilty_build(setup: Setup, failure: Failure, location: Location) -> Compiler | None:
    """The suspect, stopped just after the guilty stage. It serves for this shader or a similar one."""
    if not isinstance(setup.suspect, Staged) or not location.stage:
        return None
    return stopped_after(setup.suspect, failure, location)


def stopped_after(compiler: Staged, failure: Failure, location: Location) -> Staged:
    if location.in_back_end and not runs_wrongly(failure):
        return compiler
    if location.runs:
        compiler = compiler.stopped(failure.target, Stop(location.runs[-1], after=True))
    elif location.stage == FRONT_END:
        compiler = compiler.after_front_end(failure.target)
    elif not location.in_back_end:
        compiler = compiler.before_back_end(failure.target)
    return compiler.verifying() if breaks_verifier(failure) else compiler


def sound_build(setup: Setup, failure: Failure, location: Location) -> Compiler | None:
    """The suspect, stopped just before the guilty stage. There is none for the front end."""
    compiler, target = setup.suspect, failure.target
    if not isinstance(compiler, Staged) or location.stage in (None, FRONT_END):
        return None
    if location.runs:
        compiler = compiler.stopped(target, Stop(location.runs[0], after=False))
    else:
        compiler = (compiler.before_back_end if location.in_back_end else compiler.after_front_end)(target)
    return compiler.verifying() if breaks_verifier(failure) else compiler


def fails_at(setup: Setup, failure: Failure, location: Location) -> bool:
    """Whether the values are wrong just after that stage."""
    build, device = guilty_build(setup, failure, location), stage_device(setup, failure)
    verdict = verdict_with(setup, failure, build, device) if build and device else failure.result.verdict
    return verdict in (Verdict.WRONG, Verdict.UNDEFINED)
