"""The plain, immutable data that every other part of shaderblame exchanges."""

from shaderblame.model.resources import Binding, Buffers, Extent, Kind, Sampler
from shaderblame.model.results import Result
from shaderblame.model.shaders import Binary, Features, Form, Shader, SourceLine, Target
from shaderblame.model.tests import Case, Check, Dispatch, FixedCase, Mismatch, Plan, Test
from shaderblame.model.verdicts import MALFORMED, Fault, UsageError, Verdict

__all__ = [
    "MALFORMED",
    "Binary",
    "Binding",
    "Buffers",
    "Case",
    "Check",
    "Dispatch",
    "Extent",
    "Fault",
    "Features",
    "FixedCase",
    "Form",
    "Kind",
    "Mismatch",
    "Plan",
    "Result",
    "Sampler",
    "Shader",
    "SourceLine",
    "Target",
    "Test",
    "UsageError",
    "Verdict",
]
