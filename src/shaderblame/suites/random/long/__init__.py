"""Long programs, which keep their loops, branches and memory accesses through the optimiser.

A short program is run as it is made, and repaired where it is undefined. That would seldom succeed for
nested loops on several inputs, so a long program is defined by construction: its arithmetic is unsigned, its
indices are masked, its divisors are odd, and its floats are small whole numbers. Each of its threads has
other inputs, so that branches go both ways.
"""
