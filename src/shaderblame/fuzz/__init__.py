"""Run random programs until the time is up, and learn from each failure what to stay away from."""
