"""A photo as the transfer sees it: at the working size, with its superpixels and proposals."""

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
    """What is known of a photo without comparing it with another."""

    rgb: UInt8[np.ndarray, "size size 3"]
    scales: tuple[Superpixels, ...]
    boxes: Boxes
    objectness: Float[np.ndarray, " m"]

    def paint(self, values: Sequence[Float[np.ndarray, " n"]]) -> Float[np.ndarray, "size size"]:
        """Turns a value per superpixel at each scale into one map, the mean of the scales."""
        maps = [scale.paint(each) for scale, each in zip(self.scales, values, strict=True)]
        return np.mean(maps, axis=0)


@dataclasses.dataclass(frozen=True, kw_only=True)
class KnownScene(Scene):
    """An exemplar's scene, with the depth and the mask that it can pass on."""

    name: str
    depth: Float[np.ndarray, "size size"]
    mask: Bool[np.ndarray, "size size"]


def analyse(rgb: UInt8[np.ndarray, "h w 3"], settings: Settings) -> Scene:
    """Resizes a photo to the working size and finds its superpixels and proposals."""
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
