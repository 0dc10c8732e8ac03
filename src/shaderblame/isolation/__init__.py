"""Run compilers and drivers where a crash, a hang or a runaway allocation costs one call."""

from shaderblame.isolation.command_lines import command_line, split_command_line
from shaderblame.isolation.processes import Child
from shaderblame.isolation.watchdog import NO_LIMITS, Died, Ending, Limits, interrupt_all, run_program
from shaderblame.isolation.workers import Retire, Workers

__all__ = [
    "NO_LIMITS",
    "Child",
    "Died",
    "Ending",
    "Limits",
    "Retire",
    "Workers",
    "command_line",
    "interrupt_all",
    "run_program",
    "split_command_line",
]
