"""Laying pictures out in a grid."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageDraw, ImageFont

from rgbd_jax.images.depth import Near, resized_depth
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize, to_rgb, to_uint8
from rgbd_jax.report.fonts import FONT, drawable

CELL = (144, 192)
GAP = 4
_EMPTY = 235


def _fitted(picture: np.ndarray, cell: tuple[int, int]) -> tuple[int, ...]:
    scale = min(room / side for room, side in zip(cell, picture.shape, strict=False))
    return tuple(max(round(side * scale), 1) for side in picture.shape[:2])


def fit(picture: np.ndarray | None, cell: tuple[int, int] = CELL) -> UInt8[np.ndarray, "h w 3"]:
    """Centres a picture in a cell without distorting it. None gives an empty cell."""
    canvas = np.full((*cell, 3), _EMPTY, np.uint8)
    if picture is not None:
        height, width = _fitted(picture, cell)
        top, left = (cell[0] - height) // 2, (cell[1] - width) // 2
        canvas[top : top + height, left : left + width] = to_rgb(
            resize(to_uint8(picture), (height, width))
        )
    return canvas


def tile(
    rows: Sequence[Sequence[np.ndarray | None]], cell: tuple[int, int] = CELL
) -> UInt8[np.ndarray, "h w 3"]:
    """Joins rows of photos, masks and maps into one picture."""
    margin = ((GAP // 2, GAP // 2), (GAP // 2, GAP // 2), (0, 0))
    cells = [[np.pad(fit(p, cell), margin, constant_values=255) for p in row] for row in rows]
    return np.vstack([np.hstack(row) for row in cells])


def sheet(
    headings: Sequence[str], rows: Iterable[tuple[str, Sequence[np.ndarray | None]]]
) -> UInt8[np.ndarray, "h w 3"]:
    """Returns a grid with a heading over each column and a caption under each row."""
    strips = [np.hstack([_text(heading, CELL[1] + GAP, lines=2) for heading in headings])]
    for caption, pictures in rows:
        padded = [*pictures, *[None] * (len(headings) - len(pictures))]
        strips += [tile([padded]), _text(caption, strips[0].shape[1], lines=1)]
    return np.vstack(strips)


def scene_pictures(frame: Frame, near: Near | None) -> list[np.ndarray | None]:
    """Returns the photo, the depth as the nets see it, and the mask."""
    if frame.depth is None:
        return [frame.rgb, None, frame.mask]
    return [frame.rgb, resized_depth(frame.depth, near, _fitted(frame.depth, CELL)), frame.mask]


def _text(text: str, width: int, lines: int) -> UInt8[np.ndarray, "h w 3"]:
    font = ImageFont.truetype(FONT, 13)
    strip = Image.new("RGB", (width, 17 * lines + 5), "white")
    wrapped = textwrap.fill(drawable(text), width // 7, max_lines=lines, placeholder="...")
    ImageDraw.Draw(strip).text((GAP, 1), wrapped, "black", font)
    return np.asarray(strip)
