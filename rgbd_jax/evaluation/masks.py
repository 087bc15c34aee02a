"""What there is to know about a mask, besides its pixels, in order to trust a score."""

import contextlib
import dataclasses
import io
import math

import numpy as np
from jaxtyping import Shaped
from PIL import Image

from rgbd_jax.errors import InputError
from rgbd_jax.evaluation.sets import Scene
from rgbd_jax.images.files import File
from rgbd_jax.images.frames import read_map
from rgbd_jax.images.marks import is_marked
from rgbd_jax.metrics.image import ImageScores, to_levels
from rgbd_jax.metrics.truth import Truth


@dataclasses.dataclass(frozen=True, slots=True)
class MaskFacts:
    """One scene's mask.

    Attributes:
        size: Its width and height.
        predicted: Whether `predict` wrote its file.
        unlike_photo: Whether its photo is at hand and has another size.
    """

    name: str
    size: tuple[int, ...]
    empty: bool
    predicted: bool
    unlike_photo: bool

    @classmethod
    def of(cls, scene: Scene, truth: Truth) -> "MaskFacts":
        """Looks at the files' headers alone."""
        size = truth.mask.shape[::-1]
        predicted = scene.mask_file is not None and is_marked(scene.mask_file.read())
        sides = _sides(scene.photo_file) if scene.photo_file else None
        return cls(scene.name, size, not truth.area, predicted, sides not in (None, sorted(size)))


def _sides(photo: File) -> list[int] | None:
    """Returns the shorter and the longer side, or None if the header does not give them."""
    try:
        with Image.open(io.BytesIO(photo.read()) if photo.load else photo.name) as image:
            return sorted(image.size)
    except (OSError, ValueError, Image.DecompressionBombError):  # Scoring needs no photo.
        return None


def is_the_mask(saliency: Shaped[np.ndarray, "h w"], scores: ImageScores, scene: Scene) -> bool:
    """Tells whether a map has the pixels of its mask, with or without the mask's soft edges."""
    if scores.resized:
        return False
    if not scores.values["mae"]:
        return True
    if scene.mask_file and math.isclose(scores.values["auc"], 1):  # Else it is not worth reading.
        with contextlib.suppress(InputError):  # A mask may be in colour, and a map may not.
            return np.array_equal(saliency, to_levels(read_map(scene.mask_file)))
    return False
