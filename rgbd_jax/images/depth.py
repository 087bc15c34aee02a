"""Turning a sensor's or a file's depth into the library's: float32 in [0, 1], near = high."""

from typing import Literal

import cv2
import numpy as np
from jaxtyping import Bool, Float32, Shaped

from rgbd_jax.errors import InputError
from rgbd_jax.images.pixels import is_coloured, resize

Near = Literal["dark", "bright"]

CLIPPED_SHARE = 0.002  # Of the valid pixels, at each end of the range.
_THINNED = 1000  # The least side that a depth map is thinned to.


def to_depth(pixels: Shaped[np.ndarray, "h w ..."]) -> Shaped[np.ndarray, "h w"]:
    """Returns raw depth as one channel, or raises InputError for a colourised picture."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    if is_coloured(pixels):
        raise InputError(
            "is a colourised picture, not depth values. Export the raw depth, for example as a "
            "16-bit PNG."
        )
    return pixels[..., 1]


def find_holes(raw: Shaped[np.ndarray, "h w"]) -> Bool[np.ndarray, "h w"]:
    """Marks the pixels without a reading: 0, NaN and infinity, unless `raw` is 8-bit.

    A few pixels at 65535 are a sensor's error code too. Many are the top of a stretched range.
    """
    if raw.dtype == np.uint8:
        return np.zeros(raw.shape, bool)
    values = raw.astype(np.float32, copy=False)
    holes, saturated = (values == 0) | ~np.isfinite(values), values == 65535
    few = np.count_nonzero(saturated) <= max(CLIPPED_SHARE * raw.size, 1)
    return holes | saturated if few else holes


def normalise_depth(
    raw: Shaped[np.ndarray, "h w ..."], near: Near | None = None
) -> Float32[np.ndarray, "h w"]:
    """Scales raw depth to [0, 1] and fills each hole from the nearest reading.

    The range leaves out the nearest and farthest 0.2% of the readings, and at least one of each,
    so that outliers cannot set it. Flat depth, and depth that is all holes, becomes 0.5.

    Args:
        raw: Depth or disparity in any unit.
        near: Whether near things are `dark` (low values, as from a depth camera) or `bright` in
            `raw`. The result then has near = high. None keeps the direction of `raw`.
    """
    if near not in ("dark", "bright", None):
        raise InputError(f"near must be 'dark' or 'bright'; got {near!r}.")
    raw = to_depth(raw)
    holes = find_holes(raw)
    values = raw.astype(np.float32) * (-1 if near == "dark" else 1)
    readings = np.sort(values[~holes])
    clipped = max(int(CLIPPED_SHARE * readings.size), 1)
    if readings.size <= 2 * clipped or readings[clipped] == readings[-1 - clipped]:
        return np.full(raw.shape, 0.5, np.float32)
    low, high = readings[clipped], readings[-1 - clipped]
    return (np.clip(_fill(values, holes), low, high) - low) / (high - low)


def resized_depth(
    raw: Shaped[np.ndarray, "h w"], near: Near | None, shape: tuple[int, ...]
) -> Float32[np.ndarray, "height width"]:
    """Normalises and resizes. A huge map is first thinned, to 4x4 or more for each new pixel."""
    rows, columns = (max(raw.shape[axis] // max(4 * shape[axis], _THINNED), 1) for axis in (0, 1))
    return resize(normalise_depth(raw[rows // 2 :: rows, columns // 2 :: columns], near), shape)


def _fill(values: Float32[np.ndarray, "h w"], holes: Bool[np.ndarray, "h w"]) -> np.ndarray:
    if not holes.any():
        return values
    # OpenCV numbers the valid pixels from 1 in row order, and gives each pixel its nearest.
    _, nearest = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[~holes][nearest - 1]
