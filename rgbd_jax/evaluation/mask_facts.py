"""What there is to know about a mask, besides its pixels, in order to trust a score."""

import contextlib
import dataclasses
import math

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.errors import InputError
from rgbd_jax.evaluation.sets import ScoredScene
from rgbd_jax.images.formats import stored_size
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
    def of(cls, scene: ScoredScene, truth: Truth) -> "MaskFacts":
        """Looks at the files' headers alone."""
        size = truth.mask.shape[::-1]
        predicted = scene.mask_file is not None and is_marked(scene.mask_file.read())
        photo = stored_size(scene.photo_file) if scene.photo_file else None
        unlike_photo = sorted(photo or size) != sorted(size)
        return cls(scene.name, size, not truth.area, predicted, unlike_photo)


def is_the_mask(
    saliency: Shaped[np.ndarray, "h w"], scores: ImageScores, scene: ScoredScene
) -> bool:
    """Tells whether a map has the pixels of its mask, with or without the mask's soft edges."""
    if scores.resized:
        return False
    if not scores.values["mae"]:
        return True
    if scene.mask_file and math.isclose(scores.values["auc"], 1):  # Else it is not worth reading.
        with contextlib.suppress(InputError):  # A mask may be in colour, and a map may not.
            return np.array_equal(saliency, to_levels(read_map(scene.mask_file)))
    return False
