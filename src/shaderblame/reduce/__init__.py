"""Shrink a failing test to the few lines that show a compiler's fault."""

from shaderblame.reduce.constructs import called_intrinsics, construct
from shaderblame.reduce.failure import Failure, Reduction
from shaderblame.reduce.preprocessor import preprocess
from shaderblame.reduce.reduction import reduce_failure

__all__ = ["Failure", "Reduction", "called_intrinsics", "construct", "preprocess", "reduce_failure"]
