"""The plain, immutable data that every other part of shaderblame exchanges."""

from shaderblame.model.resources import Binding, Buffers, Kind
from shaderblame.model.results import Result
from shaderblame.model.shaders import Binary, Features, Form, Shader, Target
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
    "Fault",
    "Features",
    "FixedCase",
    "Form",
    "Kind",
    "Mismatch",
    "Plan",
    "Result",
    "Shader",
    "Target",
    "Test",
    "UsageError",
    "Verdict",
]
