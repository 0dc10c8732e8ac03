"""Compile and run tests in parallel, so that whatever goes wrong costs one verdict."""

from shaderblame.runner.runner import Runner, Trial

__all__ = ["Runner", "Trial"]
