"""Run new programs until the time is up, and learn from each failure how to find a different one."""
