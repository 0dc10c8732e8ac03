"""Get a user's shaders through a compiler that refuses them, and say all that stands in their way.

The suspect's errors say where to edit, and DXC's syntax tree says what the code means there. The edits are
made to copies of the user's files, so that a shared header is mended once. An edit stays only if DXC gives
the same binary with it, or the same outputs, for every shader that it reaches.
"""

from shaderblame.porting.summary import port

__all__ = ["port"]
