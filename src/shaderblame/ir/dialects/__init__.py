"""The intrinsics and conventions of each kind of IR: DXIL, and Clang's for DirectX and for SPIR-V."""
