"""SLIC superpixels (Achanta et al. 2012), and moving values between them and pixels."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Float, Int, Shaped, UInt8

from rgbd_jax._util.compiling import compiled
from rgbd_jax.images.pixels import to_lab
from rgbd_jax.transfer.opencv import ximgproc


@dataclasses.dataclass(frozen=True)
class Superpixels:
    """A division of a picture into regions.

    Attributes:
        labels: The number of each pixel's superpixel. The numbers run from 0, without gaps.
    """

    labels: Int[np.ndarray, "h w"]

    @functools.cached_property
    def count(self) -> int:
        """The number of superpixels."""
        return int(self.labels.max()) + 1

    @functools.cached_property
    def centres(self) -> Float[np.ndarray, "n 2"]:
        """The mean (row, column) of each superpixel. The first pixel spans 0 to 1."""
        return self.average(_pixel_centres(*self.labels.shape))

    def average(self, image: Shaped[np.ndarray, "h w *channels"]) -> Float[np.ndarray, "n ..."]:
        """Averages an image over each superpixel.

        Args:
            image: An image of the same height and width as `labels`, with or without channels.

        Returns:
            One mean for each superpixel and channel.
        """
        if image.shape[:2] != self.labels.shape:
            raise ValueError(f"Expected an image of {self.labels.shape}, not {image.shape[:2]}.")
        values = np.require(image.reshape(self.labels.size, -1), np.float32, ("C", "W"))
        means = _means(self.labels.astype(np.int32).ravel(), values, self.count)
        return means.reshape(self.count, *image.shape[2:])

    def paint(self, values: Float[np.ndarray, "n ..."]) -> Float[np.ndarray, "h w ..."]:
        """Fills each superpixel with a value.

        Args:
            values: One value, or one row of values, for each superpixel.

        Returns:
            A float32 picture in which each pixel has its superpixel's value.
        """
        return values.astype(np.float32).take(self.labels, axis=0)


def slic(rgb: UInt8[np.ndarray, "h w 3"], count: int) -> Superpixels:
    """Divides a photo into compact, connected regions of even colour, by SLIC.

    Args:
        rgb: The photo.
        count: The approximate number of regions.

    Returns:
        The regions. In a photo that is too small for that many, each pixel is a region.
    """
    height, width, _ = rgb.shape
    side = min(round((height * width / count) ** 0.5), height, width)
    if side < 2:
        return Superpixels(np.arange(height * width, dtype=np.int32).reshape(height, width))
    contributed = ximgproc()
    clusters = contributed.createSuperpixelSLIC(to_lab(rgb), contributed.SLIC, side, 20)
    clusters.iterate(5)
    clusters.enforceLabelConnectivity(25)
    labels = clusters.getLabels()
    numbers = np.cumsum(np.bincount(labels.ravel()) > 0, dtype=np.int32) - 1
    return Superpixels(numbers[labels])


@functools.lru_cache(maxsize=4)
def _pixel_centres(height: int, width: int) -> Float[np.ndarray, "h w 2"]:
    return np.dstack(tuple(np.indices((height, width), np.float32))) + 0.5


@compiled()
def _means(
    labels: Int[np.ndarray, " pixels"], values: Float[np.ndarray, "pixels channels"], count: int
) -> Float[np.ndarray, "n channels"]:
    sums, sizes = np.zeros((count, values.shape[1])), np.zeros(count)
    for pixel, label in enumerate(labels):
        sizes[label] += 1
        for channel in range(values.shape[1]):
            sums[label, channel] += values[pixel, channel]
    for label in range(count):
        for channel in range(values.shape[1]):
            sums[label, channel] /= sizes[label]
    return sums
