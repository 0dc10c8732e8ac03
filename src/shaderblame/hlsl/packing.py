"""How Direct3D packs scalars and vectors."""

ROW = 16


def vector_offset(end: int, scalar_bytes: int, components: int, in_rows: bool) -> int:
    """The offset of a vector that follows `end`. In a constant buffer it may not straddle two rows."""
    start = end + -end % scalar_bytes
    straddles = in_rows and start % ROW + scalar_bytes * components > ROW
    return start + -start % ROW if straddles else start
