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
    """A set's scores, each the mean of its column in `per_image`.

    Attributes:
        per_image: `max_f` and `max_e` are each image's value at the threshold that is best for
            the set. `auc` is NaN, and left out of the mean, where the mask is empty or full.
        curves: The mean over the images at each threshold from 0 to 255.
        resized: How many maps had another size than their masks.
    """

    count: int
    scores: dict[str, float]
    per_image: dict[str, Float64[np.ndarray, " count"]]
    curves: dict[str, Float64[np.ndarray, " 256"]]
    resized: int


class Tally:
    """Sums the scores of images as they come, keeping only a row of numbers for each in memory."""

    def __init__(self) -> None:
        self._columns: dict[str, array.array] = collections.defaultdict(lambda: array.array("d"))
        self._curves = np.zeros((len(CURVES), 256))
        self._resized = 0
        # The best thresholds are known only at the end, so each image's curves wait on disk.
        self._spool = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115

    def add(self, image: ImageScores) -> None:
        """Counts one more image."""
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
    """Returns the scores of a set. Max F and max E are the maxima of the mean curves."""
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
    """Returns each of SCORES for one map. The arguments are those of `measure`."""
    return summarise([measure(saliency, mask, stretch=stretch, weighted_f=weighted_f)]).scores
