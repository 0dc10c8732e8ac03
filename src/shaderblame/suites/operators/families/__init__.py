"""The built-in operator families."""
