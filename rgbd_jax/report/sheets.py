"""Laying pictures out in a grid."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8

from rgbd_jax.images.pixels import resize, to_rgb

CELL = (144, 192)
GAP = 4
_EMPTY = 235


def fit(picture: np.ndarray | None, cell: tuple[int, int] = CELL) -> UInt8[np.ndarray, "h w 3"]:
    """Centres a picture in a cell without distorting it. None gives an empty cell."""
    canvas = np.full((*cell, 3), _EMPTY, np.uint8)
    if picture is not None:
        scale = min(room / side for room, side in zip(cell, picture.shape, strict=False))
        height, width = (max(round(side * scale), 1) for side in picture.shape[:2])
        top, left = (cell[0] - height) // 2, (cell[1] - width) // 2
        canvas[top : top + height, left : left + width] = resize(to_rgb(picture), (height, width))
    return canvas


def tile(
    rows: Sequence[Sequence[np.ndarray | None]], cell: tuple[int, int] = CELL
) -> UInt8[np.ndarray, "h w 3"]:
    """Joins rows of photos, masks and maps into one picture."""
    margin = ((GAP // 2, GAP // 2), (GAP // 2, GAP // 2), (0, 0))
    cells = [[np.pad(fit(p, cell), margin, constant_values=255) for p in row] for row in rows]
    return np.vstack([np.hstack(row) for row in cells])
