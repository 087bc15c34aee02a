"""Preparing a mask once, so that the maps of several methods can be scored against it."""

import functools

import cv2
import numpy as np
from jaxtyping import Float64, Shaped, UInt8

from rgbd_jax.images.frames import read_mask
from rgbd_jax.metrics.weighted import Weights


class Truth:
    """A mask that is prepared once, so that `measure` can score several maps against it.

    Args:
        mask: The true mask, as booleans, 0/1, or grey levels with the foreground above 128.

    Attributes:
        mask: 1 on the foreground and 0 elsewhere.
        area: The number of foreground pixels.
    """

    def __init__(self, mask: Shaped[np.ndarray, "h w"]) -> None:
        ready = isinstance(mask, np.ndarray) and mask.dtype == bool and mask.ndim == 2 and mask.size
        foreground = mask if ready else read_mask(mask)
        self.mask: UInt8[np.ndarray, "h w"] = np.ascontiguousarray(foreground).view(np.uint8)
        if self.mask.max() > 1:  # Pillow's 1-bit pictures are booleans that hold 255.
            self.mask = np.minimum(self.mask, 1)
        rows, columns = (
            cv2.reduce(self.mask, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() for axis in (1, 0)
        )
        self.area = int(rows.sum())
        # The centroid's own row and column belong to the upper left quadrant.
        row, column = (
            round(int(n @ np.arange(n.size)) / max(self.area, 1)) + 1 for n in (rows, columns)
        )
        self._quadrants = [
            (vertical, horizontal)
            for vertical in (slice(row), slice(row, None))
            for horizontal in (slice(column), slice(column, None))
        ]

    @functools.cached_property
    def weights(self) -> Weights:
        """The mask's part of the weighted F-measure. The mask must not be empty."""
        return Weights(self.mask)

    def count(self, levels: UInt8[np.ndarray, "h w"]) -> Float64[np.ndarray, "4 2 256"]:
        """Counts a map's pixels. Every score but the weighted F-measure follows from the counts.

        Args:
            levels: An 8-bit map at the mask's size.

        Returns:
            The counts by quadrant around the mask's centroid, by class (background first) and by
            grey level.
        """
        counts = np.zeros((4, 2, 256))
        for index, quadrant in enumerate(self._quadrants):
            if (part := levels[quadrant]).size:
                planes = [self.mask[quadrant], part]
                counts[index] = cv2.calcHist(planes, [0, 1], None, [2, 256], [0, 2, 0, 256])
        return counts
