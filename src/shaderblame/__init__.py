"""Find, locate and reduce HLSL compiler bugs."""

__version__ = "0.1.0"
