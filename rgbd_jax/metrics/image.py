"""Computing every score of one saliency map against one mask."""

import dataclasses

import cv2
import numpy as np
from jaxtyping import Float64, Shaped, UInt8

from rgbd_jax.errors import about
from rgbd_jax.images.frames import read_map
from rgbd_jax.images.pixels import to_uint8
from rgbd_jax.metrics.structure import s_measure
from rgbd_jax.metrics.thresholded import area_under_roc, binary_scores
from rgbd_jax.metrics.truth import Truth

SCORES = {
    "mae": "MAE",
    "s_measure": "S",
    "max_f": "max F",
    "mean_f": "mean F",
    "adaptive_f": "adaptive F",
    "weighted_f": "weighted F",
    "max_e": "max E",
    "mean_e": "mean E",
    "adaptive_e": "adaptive E",
    "auc": "AUC",
    "adaptive_precision": "adaptive precision",
    "adaptive_recall": "adaptive recall",
}
"""The key of each score, with its title in tables."""

CURVES = ("precision", "recall", "false_positive_rate", "f", "e")
"""The names of the curves, each of which has a value at every threshold from 0 to 255."""


@dataclasses.dataclass(frozen=True)
class ImageScores:
    """The scores of one image, as `measure` returns them and `summarise` takes them.

    Attributes:
        values: The scores by their keys in `SCORES`. Max F and max E are absent, because their
            thresholds are chosen over a whole set.
        curves: One row for each name in `CURVES`. Column t is the score when the pixels at level t
            and above are taken as the object.
        resized: Whether the map had to be resized to the mask.
    """

    values: dict[str, float]
    curves: Float64[np.ndarray, "5 256"]
    resized: bool


def to_levels(plane: Shaped[np.ndarray, "h w"]) -> UInt8[np.ndarray, "h w"]:
    """Stretches a 16-bit or float map to 8 bits, so that a faint one keeps its detail.

    A map that holds only 8-bit levels is left unstretched, to score just as its 8-bit file would.
    """
    if plane.dtype in (np.uint8, bool):
        return to_uint8(plane)
    low, high = float(plane.min()), float(plane.max())
    if plane.dtype.kind in "iu" and low >= 0 and high < 2**16:
        plane = plane.astype(np.uint16)
    rounded = to_uint8(plane)  # This refuses what is out of range, such as logits.
    step = 1 / 255 if plane.dtype.kind == "f" else 257 if high > 255 else 1
    if low == high or np.allclose(plane, rounded * np.float32(step), rtol=1e-6, atol=0):
        return rounded
    return np.rint((plane.astype(np.float64) - low) * (255 / (high - low))).astype(np.uint8)


def measure(
    saliency: Shaped[np.ndarray, "_ _"],
    mask: Shaped[np.ndarray, "h w"] | Truth,
    *,
    stretch: bool = True,
    weighted_f: bool = True,
) -> ImageScores:
    """Scores one map at its mask's size, as it would score after being saved as a PNG.

    Args:
        saliency: The predicted map. It may be 8-bit; 16-bit, which is stretched before it is
            rounded to 8 bits; or floats in [0, 1], which are rounded as `predict` rounds them.
        mask: The true mask, as booleans, 0/1, or grey levels with the foreground above 128. Pass a
            `Truth` to reuse the work on one mask for several maps.
        stretch: Whether to stretch the map to [0, 1] first, as the benchmarks do.
        weighted_f: Whether to include the weighted F-measure, which takes most of the time.

    Returns:
        The image's scores and curves. Pass those of a whole set to `summarise`.
    """
    truth = mask if isinstance(mask, Truth) else Truth(mask)
    plane = read_map(saliency)
    with about("The map"):
        rounding = to_levels if stretch and plane.dtype.kind in "iu" else to_uint8
        levels = np.ascontiguousarray(rounding(plane))
    if resized := levels.shape != truth.mask.shape:
        levels = cv2.resize(levels, truth.mask.shape[::-1], interpolation=cv2.INTER_LINEAR)
    by_quadrant = truth.count(levels)
    counts = by_quadrant.sum(0)
    present = np.flatnonzero(counts.sum(0))
    low, high = map(int, present[[0, -1]]) if stretch and len(present) > 1 else (0, 255)
    # In this order of operations, each level is rounded down just as the field's tools round it.
    values = ((np.arange(256) / 255 - low / 255) / (high / 255 - low / 255)).clip(0, 1)

    scores = _at_thresholds(counts, values)
    result = {
        "mae": (counts[0] @ values + counts[1] @ (1 - values)) / levels.size,
        "s_measure": s_measure(by_quadrant, low, high - low),
        "auc": area_under_roc(counts),
        **{f"mean_{name}": scores[name][:256].mean() for name in ("f", "e")},
        **{f"adaptive_{name}": scores[name][256] for name in ("f", "e", "precision", "recall")},
    }
    if weighted_f:
        result["weighted_f"] = truth.area and truth.weights.score(levels, low, high - low, counts)
    curves = np.array([scores[name][:256] for name in CURVES])
    return ImageScores({name: float(value) for name, value in result.items()}, curves, resized)


def _at_thresholds(
    counts: Float64[np.ndarray, "2 256"], values: Float64[np.ndarray, " 256"]
) -> dict[str, Float64[np.ndarray, " 257"]]:
    """Scores the 256 fixed thresholds and then the adaptive one, twice the map's mean."""
    size, area = counts.sum(), counts[1].sum()
    adaptive = min(2 * (counts.sum(0) @ values) / size, 1)
    if not adaptive and not area:  # An empty map of an empty scene marks nothing.
        adaptive = 1
    first_marked = np.append(
        np.searchsorted((values * 255).astype(int), np.arange(256)),
        np.searchsorted(values, adaptive),
    )
    alarms, hits = counts[:, ::-1].cumsum(1)[:, 255 - first_marked]
    return binary_scores(hits, alarms, area, size)
