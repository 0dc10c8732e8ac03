"""Group failures by cause."""
