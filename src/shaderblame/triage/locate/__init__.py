"""Find the stage, the source line and the instruction at which a failure arises."""
