"""The weighted F-measure (Margolin et al., CVPR 2014), with beta = 1."""

import cv2
import numpy as np
from jaxtyping import Float64, UInt8

_RADIUS = 3
_GAUSSIAN = cv2.getGaussianKernel(2 * _RADIUS + 1, 5)
_REACH = 4  # A pixel that the 7x7 filter reads is at most sqrt(18) from the foreground.
# Nearest first. Ties go to the leftmost, then the uppermost, as in SciPy's distance transform.
_OFFSETS = np.array(
    sorted(
        (row**2 + column**2, column, row)
        for row in range(-_REACH, _REACH + 1)
        for column in range(-_REACH, _REACH + 1)
        if 0 < row**2 + column**2 <= 2 * _RADIUS**2
    )
)[:, :0:-1]
_FAR = 150  # Beyond this distance a false alarm's weight is 2 to within 1e-9.


class Weights:
    """The part of the measure that depends on the mask alone.

    The definition gives every background pixel the error of its nearest foreground pixel and then
    blurs. Only the foreground keeps the blurred error, so only a thin rim needs that search.
    """

    def __init__(self, mask: UInt8[np.ndarray, "h w"]) -> None:
        self._box = _around(mask, _RADIUS)
        inside = mask[self._box]
        self._inside = inside.astype(bool)
        rim = cv2.dilate(inside, np.ones((2 * _RADIUS + 1,) * 2, np.uint8)) > inside
        self._rim = np.divmod(np.flatnonzero(rim), rim.shape[1])
        padded = np.pad(self._inside, _REACH)
        centres = (self._rim[0] + _REACH) * padded.shape[1] + self._rim[1] + _REACH
        hits = padded.ravel()[centres[:, None] + _OFFSETS @ (padded.shape[1], 1)]
        self._nearest = tuple(self._rim + _OFFSETS[hits.argmax(1)].T)

        self._near = _around(mask, _FAR)
        distance = cv2.distanceTransform(1 - mask[self._near], cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        # Its last bits vary with where the array lies in memory; the squares are whole numbers.
        distance = np.sqrt(np.rint(distance * distance))
        self._discount = np.exp(distance * np.float32(np.log(0.5) / 5)) * (distance > 0)

    def score(
        self,
        levels: UInt8[np.ndarray, "h w"],
        low: int,
        span: int,
        counts: Float64[np.ndarray, "2 256"],
    ) -> float:
        """Scores the map (levels - low) / span, whose pixels are counted by class in `counts`."""
        error = np.subtract(low + span, levels[self._box], dtype=np.float64)
        error[self._rim] = error[self._nearest]
        blurred = cv2.sepFilter2D(error, -1, _GAUSSIAN, _GAUSSIAN, borderType=cv2.BORDER_CONSTANT)
        area = counts[1].sum()
        hits = area - np.minimum(error, blurred)[self._inside].sum() / span
        # A false alarm weighs 2 - 0.5 ** (distance / 5).
        discounts = ((levels[self._near] - np.uint8(low)) * self._discount).sum(dtype=np.float64)
        alarms = (2 * counts[0] @ (np.arange(256) - low) - discounts) / span
        return float(2 * hits / (hits + alarms + area))  # The harmonic mean of P and R.


def _around(mask: UInt8[np.ndarray, "h w"], margin: int) -> tuple[slice, slice]:
    left, top, width, height = cv2.boundingRect(mask)
    return (
        slice(max(top - margin, 0), top + height + margin),
        slice(max(left - margin, 0), left + width + margin),
    )
