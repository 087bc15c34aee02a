"""A mask, with whatever can be worked out once and used for every method's map."""

import functools

import cv2
import numpy as np
from jaxtyping import Float64, Shaped, UInt8

from rgbd_jax.images.frames import read_mask
from rgbd_jax.metrics.weighted import Weights


class Truth:
    """A mask that is ready to score maps against."""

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
        """What the weighted F-measure needs of a mask that is not empty."""
        return Weights(self.mask)

    def count(self, levels: UInt8[np.ndarray, "h w"]) -> Float64[np.ndarray, "4 2 256"]:
        """Counts a map's pixels by quadrant about the centroid, by class and by grey level.

        Every score but the weighted F-measure follows from these counts.
        """
        counts = np.zeros((4, 2, 256))
        for index, quadrant in enumerate(self._quadrants):
            if (part := levels[quadrant]).size:
                planes = [self.mask[quadrant], part]
                counts[index] = cv2.calcHist(planes, [0, 1], None, [2, 256], [0, 2, 0, 256])
        return counts
