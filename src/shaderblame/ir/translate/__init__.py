"""From a module to a program: calls are inlined, and vectors and aggregates become scalars."""
