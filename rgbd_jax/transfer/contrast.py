"""The contrast cues of Eqs. 14 and 15, and the other inputs of IDSF and MNSSF."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import scipy.linalg
from jaxtyping import Float, Shaped
from scipy.spatial.distance import cdist

from rgbd_jax.images.pixels import to_lab, to_uint8
from rgbd_jax.transfer.scene import Scene
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.superpixels import Superpixels
from rgbd_jax.transfer.weighting import spatial_weighting

LOCAL_RANGE = 50  # At the paper's size.


def contrast(
    superpixels: Superpixels, image: Shaped[np.ndarray, "h w *channels"], radius: float
) -> Float[np.ndarray, "n 3"]:
    """Returns each superpixel's local, global and boundary contrast, each stretched to [0, 1].

    Each is its mean distance in `image` to some others, weighted by their areas: those whose
    centres are within `radius`, all of them, and those that touch the frame.
    """
    values = superpixels.average(np.atleast_3d(image))
    labels, distances = superpixels.labels, cdist(values, values)
    near = cdist(superpixels.centres, superpixels.centres) <= radius
    framing = np.zeros((1, superpixels.count), bool)
    framing[0, np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]] = True
    areas = np.bincount(labels.ravel())
    weights = (areas * others for others in (near, np.ones_like(framing), framing))
    cues = np.stack([(distances * each).sum(1) / each.sum(1) for each in weights], 1)
    return (cues - cues.min(0)) / np.maximum(np.ptp(cues, axis=0), 1e-3)


def at_most(superpixels: Superpixels, count: int) -> Superpixels:
    """Joins the smallest superpixels to the nearest of the others until `count` are left."""
    if superpixels.count <= count:
        return superpixels
    kept = np.sort(np.argsort(-np.bincount(superpixels.labels.ravel()), kind="stable")[:count])
    nearest = cdist(superpixels.centres, superpixels.centres[kept]).argmin(1)
    nearest[kept] = np.arange(count)
    return Superpixels(nearest[superpixels.labels])


def describe_scene(
    scene: Scene, maps: Mapping[str, Float[np.ndarray, "size size"]], settings: Settings, slots: int
) -> dict[str, np.ndarray]:
    """Computes the inputs of IDSF and MNSSF, as arrays whose shapes do not depend on the photo.

    Args:
        scene: The photo and its superpixels, from `analyse`.
        maps: Maps whose contrast is wanted, such as depth, by name and at the working size.
        settings: The settings that the scene was analysed with.
        slots: The most superpixels that all scales may have together. If there are more, the
            smallest are joined to others.

    Returns:
        A dict of arrays. `labels` has a channel for each scale, and numbers the superpixels of all
        scales in one series below `slots`. `weighting` is their spatial weighting as one matrix.
        `colour`, and each key of `maps`, holds the local, global and boundary contrast in 8 bits,
        averaged over the scales.
    """
    total = sum(scale.count for scale in scene.scales)
    scales = tuple(at_most(scale, scale.count * slots // total) for scale in scene.scales)
    scene, radius = dataclasses.replace(scene, scales=scales), settings.pixels(LOCAL_RANGE)
    firsts = np.cumsum([0, *(scale.count for scale in scales)])
    weighting = scipy.linalg.block_diag(*spatial_weighting(scene, settings))
    return {
        "labels": (np.dstack([scale.labels for scale in scales]) + firsts[:-1]).astype(np.int16),
        "weighting": np.pad(weighting.astype(np.float16), (0, slots - firsts[-1])),
        **{
            name: to_uint8(scene.paint([contrast(scale, image, radius) for scale in scales]))
            for name, image in {"colour": to_lab(scene.rgb), **maps}.items()
        },
    }
