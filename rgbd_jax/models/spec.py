"""What is stored with weights, and the one preprocessing that training and prediction share."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.images.depth import Near, normalise_depth
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize


@dataclasses.dataclass(frozen=True)
class Spec:
    """All that is needed to use a set of variables.

    Attributes:
        model: A key of MODELS.
        options: The arguments of its net.
        size: The side of the square that inputs are resized to.
        needs_polarity: Whether it was trained on near = high alone.
        depth_plus: Whether its depth is Depth+, estimated from the photo.
        exemplars: The fingerprint of the database that Depth+ came from.
    """

    model: str
    options: dict[str, Any]
    size: int
    needs_polarity: bool
    depth_plus: bool = False
    exemplars: str | None = None

    def preprocess(self, frame: Frame, near: Near | None) -> dict[str, Shaped[np.ndarray, "s s _"]]:
        """Returns `rgb` in 8 bits, and `depth` and `mask` in [0, 1] if the frame has them."""
        shape = (self.size, self.size)
        example = {"rgb": resize(frame.rgb, shape)}
        if frame.depth is not None:
            example["depth"] = resize(normalise_depth(frame.depth, near), shape)[..., None]
        if frame.mask is not None:
            example["mask"] = resize(frame.mask.astype(np.float32), shape)[..., None]
        return example
