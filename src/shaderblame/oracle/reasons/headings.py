"""The words with which a reason starts, and the documents that the reasons cite.

- "The draft" is the draft HLSL standard, with its proposals: https://github.com/hlsl-tc57/tc57
- "The Direct3D rules": https://learn.microsoft.com/windows/win32/direct3d11/floating-point-rules
- "Expected Differences": https://clang.llvm.org/docs/HLSL/ExpectedDifferences.html
"""

OWN_FAULT = "the shader's own fault"
LEFT_OPEN = "left open by the language"
INTENDED = "an intended difference"
OUR_LIMIT = "our own limit"
