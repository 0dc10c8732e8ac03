"""Run compilers and drivers where a crash, a hang or a runaway allocation costs one call."""

from shaderblame.isolation.watchdog import Cause, Died, Limits, command_line, interrupt_all, run_program
from shaderblame.isolation.workers import Retire, Workers

__all__ = ["Cause", "Died", "Limits", "Retire", "Workers", "command_line", "interrupt_all", "run_program"]
