"""Dense SIFT: a 128-byte descriptor at every pixel (Liu, Yuen and Torralba 2011, section 3.1)."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from rgbd_jax._util.compiling import compiled

ORIENTATIONS = 8
CELLS = 4  # Per side of a descriptor.
LENGTH = CELLS * CELLS * ORIENTATIONS

_DERIVATIVE = np.array([[1, -8, 0, 8, -1]], np.float32) / (12 * 255)
_ANGLES = 2 * np.pi * np.arange(ORIENTATIONS) / ORIENTATIONS
_COSINES, _SINES = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)


def dense_sift(rgb: UInt8[np.ndarray, "h w 3"], cell: int = 3) -> UInt8[np.ndarray, "h w 128"]:
    """Describes each pixel by 8-bin histograms of the gradients in the 4 x 4 cells around it.

    Args:
        rgb: The photo.
        cell: The side of a cell, in pixels.

    Returns:
        A 128-byte descriptor for each pixel. Its Euclidean norm is 255, less where the contrast is
        faint, and 0 on a flat patch.
    """
    bands = _orientation_bands(*colour_gradient(rgb))
    pooled = cv2.blur(bands, (cell, cell), borderType=cv2.BORDER_REPLICATE)
    before = (CELLS - 1) * cell // 2
    after = (CELLS - 1) * cell - before
    padded = cv2.copyMakeBorder(pooled, before, after, before, after, cv2.BORDER_REPLICATE)
    return _gather_cells(padded, cell, np.float32(0.01 / cell**2))


def colour_gradient(
    rgb: UInt8[np.ndarray, "h w 3"],
) -> tuple[Float[np.ndarray, "h w"], Float[np.ndarray, "h w"]]:
    """Returns the slopes down and across of whichever channel changes most, with white as 1."""
    down, across = (
        cv2.filter2D(rgb, cv2.CV_32F, kernel, borderType=cv2.BORDER_REPLICATE)
        for kernel in (_DERIVATIVE.T, _DERIVATIVE)
    )
    return _steepest(down, across)


@compiled()
def _steepest(
    down: Float[np.ndarray, "h w 3"], across: Float[np.ndarray, "h w 3"]
) -> tuple[Float[np.ndarray, "h w"], Float[np.ndarray, "h w"]]:
    height, width, channels = down.shape
    slopes = np.zeros((2, height, width), np.float32)
    for row in range(height):
        for column in range(width):
            steepest = 1e-12  # Below this is the filter's rounding error.
            for channel in range(channels):
                vertical, horizontal = down[row, column, channel], across[row, column, channel]
                if vertical**2 + horizontal**2 > steepest:
                    steepest = vertical**2 + horizontal**2
                    slopes[0, row, column], slopes[1, row, column] = vertical, horizontal
    return slopes[0], slopes[1]


@compiled(fastmath=True, error_model="numpy")
def _orientation_bands(
    down: Float[np.ndarray, "h w"], across: Float[np.ndarray, "h w"]
) -> Float[np.ndarray, "h w 8"]:
    """Shares each gradient's length among the bins by the ninth power of the cosine, like Liu."""
    height, width = down.shape
    bands = np.empty((height, width, ORIENTATIONS), np.float32)
    for row in range(height):
        for column in range(width):
            vertical, horizontal = down[row, column], across[row, column]
            length = np.sqrt(vertical * vertical + horizontal * horizontal) + np.float32(1e-12)
            for band in range(ORIENTATIONS):
                along = horizontal * _COSINES[band] + vertical * _SINES[band]
                bands[row, column, band] = length * max(along / length, np.float32(0)) ** 9
    return bands


@compiled(fastmath=True, error_model="numpy")
def _gather_cells(
    padded: Float[np.ndarray, "rows columns 8"], cell: int, faint: np.float32
) -> UInt8[np.ndarray, "h w 128"]:
    height, width = padded.shape[0] - (CELLS - 1) * cell, padded.shape[1] - (CELLS - 1) * cell
    descriptors = np.empty((height, width, LENGTH), np.uint8)
    values = np.empty(LENGTH, np.float32)
    for row in range(height):
        for column in range(width):
            for index in range(CELLS * CELLS):
                source = padded[row + index // CELLS * cell, column + index % CELLS * cell]
                for band in range(ORIENTATIONS):
                    values[index * ORIENTATIONS + band] = source[band]
            squares = np.float32(0)
            for index in range(LENGTH):
                squares += values[index] * values[index]
            scale = np.float32(255) / (np.sqrt(squares) + faint)
            for index in range(LENGTH):
                descriptors[row, column, index] = np.int32(values[index] * scale)
    return descriptors
