"""Shrink a failing test to the few lines that show a compiler's fault."""

from shaderblame.compilers.preprocessor import preprocess
from shaderblame.reduce.constructs import called_intrinsics, construct
from shaderblame.reduce.goal import Goal, Reduction
from shaderblame.reduce.reduction import reduce_failure

__all__ = ["Goal", "Reduction", "called_intrinsics", "construct", "preprocess", "reduce_failure"]
