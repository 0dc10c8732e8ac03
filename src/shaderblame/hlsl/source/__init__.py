"""Parse HLSL source, and infer its types and side effects."""
