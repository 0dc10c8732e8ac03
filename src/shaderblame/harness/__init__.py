"""Suites that we cannot see into: their logs, and their harness as a black box."""
