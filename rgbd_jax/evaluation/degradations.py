"""Spoiled inputs, to show how much a model leans on each modality. All are seeded."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float32, Shaped, UInt8

from rgbd_jax.images.pixels import resize, to_uint8

Depth = Float32[np.ndarray, "h w"]
Photo = UInt8[np.ndarray, "h w 3"]
Rng = np.random.Generator


def _holed(depth: Depth, other: Callable[[], Depth], rng: Rng) -> Depth:
    """Loses 30% of the readings, in blobs."""
    noise = resize(rng.random((12, 12), np.float32), depth.shape)
    return np.where(noise <= np.quantile(noise, 0.3), np.float32("nan"), depth)


def _shifted(depth: Depth, other: Callable[[], Depth], rng: Rng) -> Depth:
    """Moves the depth right by a tenth of its width."""
    return np.pad(depth, ((0, 0), (depth.shape[1] // 10, 0)), "edge")[:, : depth.shape[1]]


# Each takes normalised depth, a reader of another scene's, and a generator. NaN marks a hole.
DEPTH: dict[str, Callable[[Depth, Callable[[], Depth], Rng], Depth]] = {
    "depth inverted": lambda depth, other, rng: 1 - depth,
    "depth flattened": lambda depth, other, rng: np.full_like(depth, 0.5),
    "depth holed": _holed,
    "depth shifted": _shifted,
    "depth swapped": lambda depth, other, rng: resize(other(), depth.shape),
}


def _noisy(rgb: Photo, rng: Rng) -> Photo:
    """Adds noise with a deviation of 0.1, in grains of 1/224 of a side, which resizing keeps."""
    noise: Shaped[np.ndarray, "h w 3"] = cv2.resize(
        rng.normal(0, 0.1, (224, 224, 3)), rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST
    )
    return to_uint8((rgb / 255 + noise).clip(0, 1))


COLOUR: dict[str, Callable[[Photo, Rng], Photo]] = {
    "colour dark": lambda rgb, rng: rgb // 8,
    "colour blurred": lambda rgb, rng: cv2.GaussianBlur(rgb, (0, 0), max(rgb.shape[:2]) / 50),
    "colour noisy": _noisy,
}
