"""Decide which compiler and which shaders a failing test accuses."""
