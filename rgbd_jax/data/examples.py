"""Examples: the arrays of fixed size that training and prediction make of each frame."""

import numpy as np

from rgbd_jax.images.depth import Near, resized_depth
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize, resize_labels

Example = dict[str, np.ndarray]

LARGEST_SIZE = 2048


def to_example(frame: Frame, near: Near | None, size: int) -> Example:
    """Resizes a frame to a square.

    Returns:
        `rgb` in 8 bits and, if the frame has them, `mask` in 8 bits and `depth` in [0, 1]. Each
        has the shape (size, size, channels).
    """
    shape = (size, size)
    example = {"rgb": resize(frame.rgb, shape)}
    if frame.depth is not None:
        example["depth"] = resized_depth(frame.depth, near, shape)[..., None]
    if frame.mask is not None:
        example["mask"] = resize(frame.mask * np.uint8(255), shape)[..., None]
    if frame.layers is not None:
        example["layers"] = resize_labels(frame.layers, shape)
    return example
