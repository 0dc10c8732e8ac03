"""Searches over a predicate. They know nothing of HLSL or compilers."""
