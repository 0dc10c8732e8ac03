"""A typed tree of HLSL. Each node types itself, evaluates itself, repairs itself and prints itself."""
