"""The language: syntax trees, types, layout rules, intrinsics and printing."""
