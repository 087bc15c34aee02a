"""The first round: depth and saliency transferred through matched boxes (Eqs. 6 and 7)."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float, Int

from rgbd_jax.transfer.boxes import Boxes, contains
from rgbd_jax.transfer.correspondence import (
    best_matches,
    box_similarity,
    realign,
    superpixel_similarity,
)
from rgbd_jax.transfer.flow import Flow, sift_flow
from rgbd_jax.transfer.scene import KnownScene, Scene, describe
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.superpixels import Superpixels


@dataclasses.dataclass(frozen=True)
class Alignment:
    """How a photo's superpixels correspond to one exemplar's, at one scale."""

    matches: Int[np.ndarray, " n"]  # Eq. 2.
    pairs: Int[np.ndarray, "2 pairs"]  # Eq. 5 in every matched box: the photo's, the exemplar's.


def align(
    flow: Flow, superpixels: Superpixels, boxes: Boxes, other: Superpixels, other_boxes: Boxes
) -> Alignment:
    """Runs Eqs. 1-5. A box that shares no match with any of the exemplar's gives no pairs."""
    similarity = superpixel_similarity(flow, superpixels.labels, other.labels)
    matches = best_matches(similarity)
    members = contains(boxes, superpixels.centres)
    other_members = contains(other_boxes, other.centres)
    pairs = [np.empty((2, 0), int)]
    for box, partner in enumerate(best_matches(box_similarity(matches, members, other_members))):
        if partner >= 0:
            ours, theirs = np.flatnonzero(members[box]), np.flatnonzero(other_members[partner])
            rows, columns = realign(similarity.take(ours, axis=0).take(theirs, axis=1))
            pairs.append(np.array([ours[rows], theirs[columns]]))
    return Alignment(matches, np.hstack(pairs))


def transfer(
    alignments: Sequence[Alignment], values: Sequence[Float[np.ndarray, " other_n"]]
) -> Float[np.ndarray, " n"]:
    """Eqs. 6 and 7: the mean of the exemplars' `values` that each superpixel is paired with.

    Z counts the superpixel's own transfers. Where an exemplar pairs it with nothing, its Eq. 2
    match is transferred, so that every exemplar reaches every superpixel.
    """
    receivers, sent = [], []
    for alignment, value in zip(alignments, values, strict=True):
        ours, theirs = alignment.pairs
        unpaired = np.flatnonzero(np.bincount(ours, minlength=len(alignment.matches)) == 0)
        receivers += [ours, unpaired]
        sent += [value[theirs], value[alignment.matches[unpaired]]]
    receiver = np.concatenate(receivers)
    return np.bincount(receiver, np.concatenate(sent)) / np.bincount(receiver)


@dataclasses.dataclass(frozen=True, kw_only=True)
class FirstRound:
    """The first round's results. Each list of values holds one per superpixel, for every scale."""

    flows: list[Flow]  # To each exemplar.
    depth: list[Float[np.ndarray, " n"]]  # cD.
    saliency: list[Float[np.ndarray, " n"]]  # cS.


def first_round(scene: Scene, exemplars: Sequence[KnownScene], settings: Settings) -> FirstRound:
    """Computes SIFT flow to each exemplar, and from it cD and cS."""
    descriptors = describe(scene.rgb, settings)
    targets = (describe(each.rgb, settings) for each in exemplars)
    flows = [sift_flow(descriptors, target, settings.flow) for target in targets]
    depth, saliency = [], []
    for scale, superpixels in enumerate(scene.scales):
        alignments = [
            align(flow, superpixels, scene.boxes, each.scales[scale], each.boxes)
            for each, flow in zip(exemplars, flows, strict=True)
        ]
        depths = [each.scales[scale].average(each.depth) for each in exemplars]
        masks = [each.scales[scale].average(each.mask) for each in exemplars]
        depth.append(transfer(alignments, depths))
        saliency.append(transfer(alignments, masks))
    return FirstRound(flows=flows, depth=depth, saliency=saliency)
