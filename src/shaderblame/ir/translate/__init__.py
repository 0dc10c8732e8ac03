"""From a module to a kernel: calls are inlined, and vectors and aggregates become scalars."""
