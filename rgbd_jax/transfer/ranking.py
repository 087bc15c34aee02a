"""Choosing the box that holds the salient object (Eq. 8)."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float

from rgbd_jax.transfer.boxes import Boxes, crop

SIGMA = 0.1  # Of the Gaussian G, as a share of the box's height and width.


def box_saliency(saliency: Float[np.ndarray, "h w"], boxes: Boxes) -> Float[np.ndarray, " m"]:
    """The first term of Eq. 8: the mean of cS in each box, under a Gaussian at the box's centre."""
    patches = (crop(saliency, box) for box in boxes)
    return np.array([np.einsum("rc,r,c", each, *map(_gaussian, each.shape)) for each in patches])


def choose_box(
    saliencies: Float[np.ndarray, " m"], objectness: Float[np.ndarray, " m"], lambda1: float
) -> int:
    """Eq. 8: the index of the box with the greatest `box_saliency` + lambda1 x objectness."""
    return int(np.argmax(saliencies + lambda1 * objectness))


def fit_lambda1(terms: Iterable[Float[np.ndarray, "m 3"]]) -> float:
    """Fits Eq. 8's balance to each exemplar's rows of (box saliency, objectness, true overlap).

    The paper says only "least squares". The overlap with the true box is regressed on the two
    terms, with an intercept per exemplar because boxes compete only within a photo, and lambda1
    is the ratio of the slopes. It is 0 unless both are positive.
    """
    centred = [rows - rows.mean(axis=0) for rows in terms if len(rows)]
    table = np.vstack([np.empty((0, 3)), *centred])
    saliency_slope, objectness_slope = np.linalg.lstsq(table[:, :2], table[:, 2])[0]
    return float(max(objectness_slope, 0) / saliency_slope) if saliency_slope > 1e-6 else 0.0


def _gaussian(length: int) -> Float[np.ndarray, " length"]:
    weights = np.exp(-0.5 * (((np.arange(length) + 0.5) / length - 0.5) / SIGMA) ** 2)
    return weights / weights.sum()
