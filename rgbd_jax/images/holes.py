"""Finding the pixels of a depth map that have no reading, and filling them."""

from typing import Any, Literal

import cv2
import numpy as np
from jaxtyping import Bool, Float32, Int, Shaped

Near = Literal["dark", "bright"]

CLIPPED_SHARE = 0.002  # Of the readings, at each end of the range.
INFINITE = 1e9  # Renderers write 1e10 or the largest float where a ray meets nothing.
_OPEN = 0.06  # The radius of a circle, as a share of the shorter side, that only a sky can hold.


def find_holes(raw: Shaped[np.ndarray, "h w"], near: Near | None = None) -> Bool[np.ndarray, "h w"]:
    """Marks the pixels without a reading: 0, NaN, infinity and codes. 8-bit depth has none."""
    if raw.dtype.itemsize == 1:
        return np.zeros(raw.shape, bool)
    holes = raw == 0
    if raw.dtype.kind == "f":
        holes |= ~(np.abs(raw) < np.float32(INFINITE))
    readings = raw[~holes]
    if not readings.size:
        return holes
    bottom, top = readings.min(), readings.max()
    at_top = np.count_nonzero(readings == top)
    if float(top) == 65535 and at_top <= max(CLIPPED_SHARE * raw.size, 1):
        holes |= raw == top
    if bottom > 0 and at_top <= CLIPPED_SHARE * readings.size:
        return holes  # As in most frames. So few pixels cannot set the range.
    inner = readings[(readings < top) & (readings > min(bottom, 0))]
    if inner.size:
        low, high = map(float, clipped_range(inner))
        if is_top_code(float(top), low, high, near):
            holes |= raw == top
        if is_bottom_code(float(bottom), low, high):
            holes |= raw == bottom
    return holes


def is_top_code(top: Any, low: Any, high: Any, near: Near | None) -> Any:
    """Tells whether the highest value is a code, given the range of the other readings.

    Any value is one at a hundred times the rest. A type's maximum needs less of a gap, unless the
    rest reach down to 0, as in a map that was stretched to fill its type. The arguments may be
    numbers or JAX arrays.
    """
    maximum = (top == 32767) | (top == 65504) | (top == 65535)  # Of int16, float16 and uint16.
    apart = (top > (16 if near == "bright" else 3) * high) & (low > 0.03 * high)
    if near == "dark":  # It would be the farthest value, and holes are filled as far anyway.
        apart = top > 2 * high
    return (high > low) & ((top > 100 * abs(high)) & (top > -100 * low) | maximum & apart)


def is_bottom_code(bottom: Any, low: Any, high: Any) -> Any:
    """Tells whether the lowest value is a code: negative, and alone in that or far beyond."""
    return (high > low) & (bottom < 0) & ((low > 0) | (bottom < 100 * low) & (bottom < -100 * high))


def clipped_range(readings: Shaped[np.ndarray, " n"]) -> tuple[Any, Any]:
    """Returns the least and the most, but for CLIPPED_SHARE and at least one at each end."""
    clipped = min(max(int(CLIPPED_SHARE * readings.size), 1), (readings.size - 1) // 2)
    ordered = np.sort(readings)
    return ordered[clipped], ordered[max(readings.size - 1 - clipped, clipped)]


def fill_from_nearest(
    values: Float32[np.ndarray, "h w"], holes: Bool[np.ndarray, "h w"]
) -> Float32[np.ndarray, "h w"]:
    """Gives each hole's pixels the nearest reading."""
    # OpenCV numbers the valid pixels from 1 in row order, and gives each pixel its nearest.
    _, nearest = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[~holes][nearest - 1]


def fill_from_far_side(
    depth: Float32[np.ndarray, "h w"], holes: Bool[np.ndarray, "h w"]
) -> Float32[np.ndarray, "h w"]:
    """Fills the holes of depth in [0, 1] with near = high, so that no object grows into them.

    A pixel takes the farther of the two readings across its hole, along its row or its column,
    whichever is shorter. A wide hole that is open to the frame's edge is a sky, and takes 0.
    """
    by_row, widths = _across_rows(depth, holes)
    by_column, heights = _across_rows(depth.T, np.ascontiguousarray(holes.T))
    filled = np.where(widths <= heights.T, by_row, by_column.T)
    if (cornered := np.isinf(filled)).any():  # No reading in their row, nor in their column.
        filled = fill_from_nearest(filled, cornered)
    radius = max(round(_OPEN * min(holes.shape)), 2)
    wide = cv2.erode(holes.view(np.uint8), np.ones((2 * radius + 1,) * 2, np.uint8), borderValue=0)
    if wide.any():
        count, parts = cv2.connectedComponents(holes.view(np.uint8), connectivity=4)
        edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
        sky = np.zeros(count, bool)
        sky[np.intersect1d(parts[wide.view(bool)], edge)] = True
        filled[sky[parts.astype(np.intp)]] = 0
    return filled


def _across_rows(
    depth: Float32[np.ndarray, "h w"], holes: Bool[np.ndarray, "h w"]
) -> tuple[Float32[np.ndarray, "h w"], Int[np.ndarray, "h w"]]:
    """Fills each run of holes in a row from its farther end, and also returns the runs' lengths.

    A row without any reading gets infinity, and a length above all others.
    """
    filled, lengths = np.array(depth, order="C"), np.zeros(holes.shape, np.int32)
    width = holes.shape[1]
    rows, edges = np.divmod(np.flatnonzero(np.diff(holes, prepend=False, append=False)), width + 1)
    rows, starts, stops = rows[::2], edges[::2], edges[1::2]
    left = np.where(starts > 0, depth[rows, starts - 1], np.inf)
    right = np.where(stops < width, depth[rows, stops % width], np.inf)
    runs = stops - starts
    filled[holes] = np.minimum(left, right).repeat(runs)
    lengths[holes] = np.where(runs == width, holes.size + 1, runs).repeat(runs)
    return filled, lengths
