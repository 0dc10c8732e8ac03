"""From failing tests to findings: attribute, locate, reduce and group."""
