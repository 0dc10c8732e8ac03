"""Find the commit at which a bug came or went."""
