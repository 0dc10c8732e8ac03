"""What scalar operations compute, for all threads at once. Nothing here knows of control flow or memory."""
