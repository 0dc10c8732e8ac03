"""Running a kernel: all threads of a batch of groups in lockstep, as the lanes of NumPy arrays."""
