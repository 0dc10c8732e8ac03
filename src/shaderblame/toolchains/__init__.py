"""Pinned compilers and drivers, fetched into the user's cache on first use."""
