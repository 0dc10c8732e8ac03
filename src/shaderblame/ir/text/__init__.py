"""Reading: DXIL containers, and the text of LLVM IR from version 3.7 to the present."""
