"""The scores of a binarised map, from its true and false positives at any number of thresholds."""

import numpy as np
from jaxtyping import Float64

BETA_SQUARED = 0.3
_EPSILON = np.spacing(1)

Counts = Float64[np.ndarray, " thresholds"]


def binary_scores(hits: Counts, alarms: Counts, area: float, size: float) -> dict[str, Counts]:
    """Returns precision, recall, false positive rate, F and E. A ratio of 0 / 0 is 0.

    Args:
        hits, alarms: The marked pixels inside and outside the mask.
        area, size: The pixels in the mask's foreground and in the whole image.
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
