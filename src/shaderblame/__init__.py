"""Find, locate and reduce HLSL compiler bugs."""

__version__ = "0.2.0"
