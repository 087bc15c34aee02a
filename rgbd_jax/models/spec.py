"""What is stored with weights, and the one preprocessing that training and prediction share."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near, resized_depth
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize, resize_labels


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
        backbone, backbone_crc32: A frozen encoder that is not among the variables.
        sources: The maps whose contrast IDSF fuses, in order.
    """

    model: str
    options: dict[str, Any]
    size: int
    needs_polarity: bool
    depth_plus: bool = False
    exemplars: str | None = None
    backbone: str | None = None
    backbone_crc32: int | None = None
    sources: Sequence[str] = ()

    @classmethod
    def from_stored(cls, fields: Mapping[str, Any], origin: Path) -> "Spec":
        """Raises InputError if a file's description has keys missing or unknown."""
        try:
            return cls(**fields)
        except TypeError as error:
            raise InputError(f"{origin} is damaged ({error}). Restore it from a copy.") from error

    def suits(self, size: int) -> bool:
        """Tells whether the weights work on inputs of another side."""
        return self.size / 2 <= size <= 2 * self.size

    def preprocess(self, frame: Frame, near: Near | None) -> dict[str, Shaped[np.ndarray, "s s _"]]:
        """Returns `rgb`, and if the frame has them `mask` in 8 bits and `depth` in [0, 1]."""
        shape = (self.size, self.size)
        example = {"rgb": resize(frame.rgb, shape)}
        if frame.depth is not None:
            example["depth"] = resized_depth(frame.depth, near, shape)[..., None]
        if frame.mask is not None:
            example["mask"] = resize(frame.mask * np.uint8(255), shape)[..., None]
        if frame.layers is not None:
            example["layers"] = resize_labels(frame.layers, shape)
        return example
