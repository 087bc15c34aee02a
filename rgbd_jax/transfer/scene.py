"""Preparing a photo for the transfer: resizing it, and finding its superpixels and boxes."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, UInt8

from rgbd_jax.errors import InputError
from rgbd_jax.images.pixels import resize
from rgbd_jax.transfer.boxes import Boxes, edge_boxes
from rgbd_jax.transfer.flow import Descriptors
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.sift import dense_sift
from rgbd_jax.transfer.superpixels import Superpixels, slic


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scene:
    """A photo at the working size, with its superpixels and the boxes that may hold an object.

    Attributes:
        rgb: The resized photo.
        scales: The superpixels, once for each count in `Settings.superpixels`.
        boxes: The proposed boxes as (top, left, bottom, right), the best first.
        objectness: The score that EdgeBoxes gives each box.
    """

    rgb: UInt8[np.ndarray, "size size 3"]
    scales: tuple[Superpixels, ...]
    boxes: Boxes
    objectness: Float[np.ndarray, " m"]

    def paint(self, values: Sequence[Float[np.ndarray, " n"]]) -> Float[np.ndarray, "size size"]:
        """Turns values of superpixels into a map.

        Args:
            values: For each scale, an array with one value per superpixel.

        Returns:
            The mean of the scales' maps.
        """
        maps = [scale.paint(each) for scale, each in zip(self.scales, values, strict=True)]
        return np.mean(maps, axis=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class KnownScene(Scene):
    """The scene of an exemplar, whose depth and mask are known and can be transferred."""

    name: str
    depth: Float[np.ndarray, "size size"]
    mask: Bool[np.ndarray, "size size"]


def analyse(rgb: UInt8[np.ndarray, "h w 3"], settings: Settings) -> Scene:
    """Resizes a photo to the working size, and finds its superpixels and proposed boxes.

    Args:
        rgb: The photo, at any size.
        settings: The working size, and the numbers of superpixels and boxes.

    Returns:
        The resized photo with what was found in it.
    """
    check_photo(rgb, "The photo")
    square = resize(rgb, (settings.size, settings.size))
    boxes, objectness = edge_boxes(square, settings.proposals)
    scales = tuple(slic(square, count) for count in settings.superpixels)
    return Scene(rgb=square, scales=scales, boxes=boxes, objectness=objectness)


def describe(rgb: UInt8[np.ndarray, "h w 3"], settings: Settings) -> Descriptors:
    """Returns the dense SIFT of a photo or a crop, at the size at which flow is computed."""
    return dense_sift(resize(rgb, (settings.flow_size, settings.flow_size)))


def check_photo(rgb: np.ndarray, name: str) -> None:
    """Raises InputError, starting with `name`, unless `rgb` is a colour photo."""
    if rgb.dtype != np.uint8 or rgb.shape[2:] != (3,) or rgb.size == 0:
        raise InputError(
            f"{name} is {rgb.dtype} of shape {rgb.shape}. Give uint8 of shape (height, width, 3), "
            "with at least one pixel."
        )
