"""The scores of a set of images."""

import array
import collections
import dataclasses
import tempfile
from collections.abc import Iterable

import numpy as np
from jaxtyping import Float64, Shaped

from rgbd_jax.errors import InputError
from rgbd_jax.metrics.image import CURVES, SCORES, ImageScores, measure

_MAXIMISED = {"max_f": CURVES.index("f"), "max_e": CURVES.index("e")}
_SPOOL_BYTES = 2**22


@dataclasses.dataclass(frozen=True)
class Summary:
    """The scores of a set of images.

    Attributes:
        count: The number of images.
        scores: The set's scores by their keys in `SCORES`. Each is the mean of its column in
            `per_image`.
        per_image: Each score's value for every image, in the order given. `max_f` and `max_e` are
            taken at the threshold that is best for the whole set. `auc` is NaN, and is left out of
            the mean, where the mask is empty or full.
        curves: For each name in `CURVES`, the mean over the images at thresholds 0 to 255.
        resized: How many maps had to be resized to their masks.
    """

    count: int
    scores: dict[str, float]
    per_image: dict[str, Float64[np.ndarray, " count"]]
    curves: dict[str, Float64[np.ndarray, " 256"]]
    resized: int


class Tally:
    """Accumulates the scores of a set, keeping only one row of numbers per image in memory."""

    def __init__(self) -> None:
        self._columns: dict[str, array.array] = collections.defaultdict(lambda: array.array("d"))
        self._curves = np.zeros((len(CURVES), 256))
        self._resized = 0
        # The best thresholds are known only at the end, so each image's curves wait on disk.
        self._spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115

    def add(self, image: ImageScores) -> None:
        """Adds one image's scores to the tally."""
        for name, value in image.values.items():
            self._columns[name].append(value)
        self._curves += image.curves
        self._resized += image.resized
        self._spool.write(image.curves[list(_MAXIMISED.values())].tobytes())

    def close(self) -> Summary:
        """Returns the summary. The tally cannot be used afterwards."""
        with self._spool:
            if not (count := len(self._columns["mae"])):
                raise InputError("There are no images to score.")
            self._spool.seek(0)
            best = self._curves[list(_MAXIMISED.values())].argmax(1)
            while block := self._spool.read(_SPOOL_BYTES):
                curves = np.frombuffer(block).reshape(-1, len(_MAXIMISED), 256)
                for row, name in enumerate(_MAXIMISED):
                    self._columns[name].extend(curves[:, row, best[row]])
        per_image = {
            name: np.array(self._columns[name]) for name in SCORES if name in self._columns
        }
        scores = {  # Without one pair of pixels to rank, the AUC is that of chance.
            name: 0.5 if np.isnan(column).all() else float(np.nanmean(column))
            for name, column in per_image.items()
        }
        means = dict(zip(CURVES, self._curves / count, strict=True))
        return Summary(count, scores, per_image, means, self._resized)


def summarise(images: Iterable[ImageScores]) -> Summary:
    """Combines the scores of single images into the scores of their set.

    Args:
        images: What `measure` returned for each image. Pass a generator to keep memory low.

    Returns:
        The set's scores. Max F and max E are the maxima of the mean curves.

    Raises:
        InputError: If there are no images.
    """
    tally = Tally()
    for image in images:
        tally.add(image)
    return tally.close()


def score(
    saliency: Shaped[np.ndarray, "_ _"],
    mask: Shaped[np.ndarray, "h w"],
    *,
    stretch: bool = True,
    weighted_f: bool = True,
) -> dict[str, float]:
    """Scores one saliency map against its mask.

    To score a set, use `measure` and `summarise`, which choose one best threshold for all images.

    Args:
        saliency: The predicted map, as 8-bit or 16-bit integers or as floats in [0, 1]. It is
            resized to the mask if their sizes differ.
        mask: The true mask, as booleans, 0/1, or grey levels with the foreground above 128.
        stretch: Whether to stretch the map to [0, 1] first, as the benchmarks do.
        weighted_f: Whether to include the weighted F-measure, which takes most of the time.

    Returns:
        The scores by their keys in `SCORES`, such as `mae` and `s_measure`.
    """
    return summarise([measure(saliency, mask, stretch=stretch, weighted_f=weighted_f)]).scores
