"""Write regression tests in LLVM's own form."""
