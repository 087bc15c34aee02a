"""Weighted means over nearby superpixels, as matrices."""

from collections.abc import Sequence

import numpy as np
import scipy.special
from jaxtyping import Float
from scipy.spatial.distance import cdist

from rgbd_jax.transfer.scene import Scene
from rgbd_jax.transfer.settings import Settings


def weighting_matrix(
    centres: Float[np.ndarray, "n 2"],
    features: Float[np.ndarray, "n channels"],
    radius: float,
    omega: float,
) -> Float[np.ndarray, "n n"]:
    """Returns W, whose rows sum to 1, such that `W @ values` averages each neighbourhood.

    W[i, j] is proportional to exp(-omega |features[i] - features[j]|) where the centres are at
    most `radius` apart, and is 0 elsewhere.
    """
    exponents = -omega * cdist(features, features)
    exponents[cdist(centres, centres) > radius] = -np.inf
    return scipy.special.softmax(exponents, axis=1)


def spatial_weighting(scene: Scene, settings: Settings) -> list[Float[np.ndarray, "n n"]]:
    """Builds the matrices that smooth a map over nearby superpixels of similar colour.

    Args:
        scene: The photo and its superpixels, from `analyse`.
        settings: The settings whose `weighting_radius` and `weighting_omega` are used.

    Returns:
        A matrix for each scale. Its rows sum to 1, and `matrix @ values` smooths the values of that
        scale's superpixels.
    """
    radius, omega = settings.pixels(settings.weighting_radius), settings.weighting_omega
    return [
        weighting_matrix(superpixels.centres, superpixels.average(scene.rgb), radius, omega)
        for superpixels in scene.scales
    ]


def smooth(
    weighting: Sequence[Float[np.ndarray, "n n"]], values: Sequence[Float[np.ndarray, " n"]]
) -> list[Float[np.ndarray, " n"]]:
    """Applies each scale's matrix to that scale's values."""
    return [matrix @ each for matrix, each in zip(weighting, values, strict=True)]
