"""Run compilers and drivers where a crash, a hang or a runaway allocation costs one call."""

from shaderblame.isolation.watchdog import Cause, Died, Limits, interrupt_all, run_program
from shaderblame.isolation.workers import Retire, Workers

__all__ = ["Cause", "Died", "Limits", "Retire", "Workers", "interrupt_all", "run_program"]
