"""Shrink a failing test to the few lines that show a compiler's fault."""

from shaderblame.reduce.goal import Goal, Reduction
from shaderblame.reduce.reduction import reduce_failure

__all__ = ["Goal", "Reduction", "reduce_failure"]
