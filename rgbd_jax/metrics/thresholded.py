"""The scores of a binarised map, from its true and false positives at any number of thresholds."""

import numpy as np
from jaxtyping import Float64

BETA_SQUARED = 0.3
_EPSILON = np.spacing(1)

Counts = Float64[np.ndarray, " thresholds"]


def binary_scores(hits: Counts, alarms: Counts, area: float, size: float) -> dict[str, Counts]:
    """Scores a binarised map at several thresholds. A ratio of 0 / 0 counts as 0.

    Args:
        hits: The number of marked pixels inside the mask, at each threshold.
        alarms: The number of marked pixels outside the mask, at each threshold.
        area: The number of pixels in the mask's foreground.
        size: The number of pixels in the image.

    Returns:
        Precision, recall, false positive rate, F and E at each threshold.
    """
    marked = hits + alarms
    return {
        "precision": hits / np.maximum(marked, 1),
        "recall": hits / max(area, 1),
        "false_positive_rate": alarms / max(size - area, 1),
        "f": (1 + BETA_SQUARED) * hits / np.maximum(BETA_SQUARED * area + marked, _EPSILON),
        "e": _alignment(hits, alarms, area, size) / max(size - 1, 1),
    }


def _alignment(hits: Counts, alarms: Counts, area: float, size: float) -> Counts:
    """The enhanced alignment (Fan et al., IJCAI 2018), summed over the pixels.

    It takes four values, one for each pairing of marked or not with foreground or not.
    """
    marked = hits + alarms
    if area in (0, size):
        return marked if area else size - marked
    pixels = np.array([hits, alarms, area - hits, size - area - alarms])
    map_bias = np.array([[1], [1], [0], [0]]) - marked / size
    mask_bias = np.array([[1], [0], [1], [0]]) - area / size
    alignment = 2 * map_bias * mask_bias / (map_bias**2 + mask_bias**2 + _EPSILON)
    return (pixels * (alignment + 1) ** 2).sum(0) / 4


def area_under_roc(counts: Float64[np.ndarray, "2 256"]) -> float:
    """Eq. 21 of the 2020 paper, with tied pixels at their mean rank; NaN if a class is empty."""
    background, foreground = counts
    pairs = background.sum() * foreground.sum()
    return float(foreground @ (background.cumsum() - background / 2) / pairs) if pairs else np.nan
