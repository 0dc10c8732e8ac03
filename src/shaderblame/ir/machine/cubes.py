"""The geometry of a cube texture (Direct3D 11.3, 7.18.7, 7.18.11 and 7.18.12)."""

import numpy as np

from shaderblame.ir.semantics.values import Data

FACES = np.array(
    [
        [(0, 0, -1), (0, -1, 0), (1, 0, 0)],
        [(0, 0, 1), (0, -1, 0), (-1, 0, 0)],
        [(1, 0, 0), (0, 0, 1), (0, 1, 0)],
        [(1, 0, 0), (0, 0, -1), (0, -1, 0)],
        [(1, 0, 0), (0, -1, 0), (0, 0, 1)],
        [(-1, 0, 0), (0, -1, 0), (0, 0, -1)],
    ],
    np.float64,
)
"""For the faces +X, -X, +Y, -Y, +Z and -Z: the direction of u, the direction of v, and the normal."""


def face_of(direction: Data) -> Data:
    """The face that a direction points at. The first axis holds x, y and z. In a tie, z wins and then y."""
    axis = 2 - np.abs(direction[::-1]).argmax(axis=0)
    return 2 * axis + (np.take_along_axis(direction, axis[None], 0)[0] < 0)


def _on_face(face: Data, vector: Data) -> Data:
    return np.einsum("...ij,j...->i...", FACES[face], vector)


def projected(face: Data, direction: Data) -> Data:
    """The texture coordinates u and v on that face."""
    local = _on_face(face, direction)
    return np.nan_to_num(local[:2] / local[2]) / 2 + 0.5


def projected_gradient(face: Data, direction: Data, gradient: Data) -> Data:
    local, change = _on_face(face, direction), _on_face(face, gradient)
    return np.nan_to_num((local[2] * change[:2] - local[:2] * change[2]) / local[2] ** 2) / 2


def across_edges(face: Data, place: Data, size: Data) -> tuple[Data, Data]:
    """The face and the coordinates of texels that may lie one step beyond an edge of the given face."""
    centre = np.concatenate([(2 * place + 1) / size - 1, np.ones_like(place[:1])])
    direction = np.einsum("...ij,i...->j...", FACES[face], centre)
    face = face_of(direction)
    return face, (projected(face, direction) * size).astype(np.int64).clip(0, size - 1)
