"""The second round: depth transferred from the exemplars' objects to the chosen box (Eq. 9)."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from rgbd_jax.transfer.boxes import Box, bounding_box, contains, crop
from rgbd_jax.transfer.correspondence import best_matches, superpixel_similarity
from rgbd_jax.transfer.flow import Flow, sift_flow
from rgbd_jax.transfer.scene import KnownScene, Scene, describe
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.superpixels import Superpixels


def box_matches(
    flow: Flow, superpixels: Superpixels, box: Box, other: Superpixels, other_box: Box
) -> Int[np.ndarray, " n"]:
    """Q_sal: Eq. 2 on the flow between two boxes, and -1 for superpixels outside `box`."""
    similarity = superpixel_similarity(
        flow, crop(superpixels.labels, box), crop(other.labels, other_box)
    )
    matches = np.full(superpixels.count, -1)
    matches[: len(similarity)] = best_matches(similarity)
    return np.where(contains(box[None], superpixels.centres)[0], matches, -1)


def second_round(
    scene: Scene, box: Box, exemplars: Sequence[KnownScene], settings: Settings
) -> list[Float[np.ndarray, " n"]]:
    """Eq. 9: fD at every scale, the mean depth of a superpixel's matches, and 0 outside `box`.

    An exemplar with an empty mask has no object, and takes no part.
    """
    descriptors = describe(crop(scene.rgb, box), settings)
    totals = [np.zeros(superpixels.count) for superpixels in scene.scales]
    transfers = [np.zeros(superpixels.count) for superpixels in scene.scales]
    for exemplar in exemplars:
        if (true_box := bounding_box(exemplar.mask)) is None:
            continue
        target = describe(crop(exemplar.rgb, true_box), settings)
        flow = sift_flow(descriptors, target, settings.flow)
        for scale, other in enumerate(exemplar.scales):
            matches = box_matches(flow, scene.scales[scale], box, other, true_box)
            totals[scale] += np.where(matches >= 0, other.average(exemplar.depth)[matches], 0)
            transfers[scale] += matches >= 0
    return [total / np.maximum(count, 1) for total, count in zip(totals, transfers, strict=True)]
