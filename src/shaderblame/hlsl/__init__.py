"""The language, one copy of each rule: types, layout, intrinsics, parsing, side effects and rewrites."""
