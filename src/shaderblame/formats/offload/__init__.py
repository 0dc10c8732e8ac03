"""The formats of LLVM's offload-test-suite: pipelines, their Results rules, and the offloader's output."""
