"""Compile and run tests in parallel, so that whatever goes wrong costs one verdict."""

from shaderblame.runner.lab import Lab, Trial

__all__ = ["Lab", "Trial"]
