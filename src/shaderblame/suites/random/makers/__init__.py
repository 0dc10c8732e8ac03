"""A maker is a function that generates one feature. Importing a module registers its makers."""

from shaderblame.suites.random.makers import calls, control, expressions, groups, memory, statements, types

__all__ = ["calls", "control", "expressions", "groups", "memory", "statements", "types"]
