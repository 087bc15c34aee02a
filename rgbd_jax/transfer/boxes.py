"""Object proposals by EdgeBoxes (Zitnick and Dollár 2014), and the geometry of boxes.

A box is (top, left, bottom, right) in whole pixels, without its last row and column.
"""

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, Shaped, UInt8

from rgbd_jax.transfer.opencv import ximgproc
from rgbd_jax.transfer.sift import colour_gradient

Box = Int[np.ndarray, " 4"]
Boxes = Int[np.ndarray, "m 4"]

# Boxes are searched for at this size. Doubling it triples the time and does not improve them.
_SIDE = 128


def edge_boxes(
    rgb: UInt8[np.ndarray, "h w 3"], count: int
) -> tuple[Boxes, Float[np.ndarray, " m"]]:
    """Returns up to `count` boxes and their objectness, best first.

    A photo without any, such as a flat one, gets its whole frame with objectness 0.
    """
    small = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    search = ximgproc().createEdgeBoxes(maxBoxes=count, minBoxArea=0.015 * _SIDE**2, beta=0.5)
    found, scores = search.getBoundingBoxes(*thin_edges(small))
    if len(found) == 0:
        return np.array([[0, 0, *rgb.shape[:2]]]), np.zeros(1, np.float32)
    left, top, width, height = np.reshape(found, (-1, 4)).T
    # OpenCV counts from 1, and its sizes leave out the last pixel.
    starts, ends = np.c_[top, left] - 1, np.c_[top + height, left + width]
    shape = np.array(rgb.shape[:2])
    boxes = np.c_[np.floor(starts * shape / _SIDE), np.ceil(ends * shape / _SIDE)]
    return boxes.clip(0, np.tile(shape, 2)).astype(int), np.ravel(scores)


def thin_edges(
    rgb: UInt8[np.ndarray, "h w 3"],
) -> tuple[Float[np.ndarray, "h w"], Float[np.ndarray, "h w"]]:
    """Returns edge strength in [0, 1], kept only on its ridges, and the normal's angle in [0, pi].

    These colour gradients stand in for the learned structured edges of the EdgeBoxes paper.
    """
    down, across = colour_gradient(cv2.GaussianBlur(rgb, (0, 0), 0.8))
    strength, angle = np.hypot(down, across), np.arctan2(down, across) % np.float32(np.pi)
    rows, columns = np.indices(strength.shape, np.float32)
    ridge = np.ones(strength.shape, bool)
    for side in (1, -1):
        beside = columns + side * np.cos(angle), rows + side * np.sin(angle)
        ridge &= strength >= cv2.remap(strength, *beside, cv2.INTER_LINEAR)
    strongest = max(float(np.quantile(strength, 0.999)), 0.02)  # Noise must not be stretched.
    return np.minimum(ridge * strength / strongest, 1), angle


def bounding_box(mask: Bool[np.ndarray, "h w"]) -> Box | None:
    """Returns the tightest box around a mask, or None if it is empty."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return np.array([top, left, top + height, left + width]) if width else None


def overlap(boxes: Boxes, box: Box) -> Float[np.ndarray, " m"]:
    """Returns each box's intersection over union with `box`."""
    sides = np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])
    shared = sides.clip(0).prod(axis=1)
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) + (box[2:] - box[:2]).prod()
    return shared / (areas - shared)


def contains(boxes: Boxes, points: Float[np.ndarray, "n 2"]) -> Bool[np.ndarray, "m n"]:
    """Tells which points lie in which box. A superpixel is in a box if its centre is."""
    rows, columns = points.T
    top, left, bottom, right = boxes.T[..., None]
    return (top <= rows) & (rows < bottom) & (left <= columns) & (columns < right)


def crop(image: Shaped[np.ndarray, "h w *channels"], box: Box) -> Shaped[np.ndarray, "..."]:
    """Returns a view of the part of `image` in `box`."""
    return image[box[0] : box[2], box[1] : box[3]]
