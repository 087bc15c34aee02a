"""Depth+ for one photo, from retrieval to the final map."""

import dataclasses

import numpy as np
from jaxtyping import Float, UInt8

from rgbd_jax.errors import InputError
from rgbd_jax.images.pixels import resize
from rgbd_jax.transfer.coarse import first_round
from rgbd_jax.transfer.database import Database
from rgbd_jax.transfer.enhancement import enhance_scene
from rgbd_jax.transfer.fine import second_round
from rgbd_jax.transfer.flow import Flow
from rgbd_jax.transfer.ranking import box_saliency, choose_box, fit_lambda1
from rgbd_jax.transfer.scene import KnownScene, Scene, analyse
from rgbd_jax.transfer.weighting import smooth, spatial_weighting

Map = Float[np.ndarray, "h w"]
WorkingMap = Float[np.ndarray, "size size"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Estimate:
    """Three float32 maps in [0, 1] at the photo's size, then the stages at the working size."""

    depth_plus: Map  # Near = high, stretched to the whole range.
    depth_minus: Map  # cD after spatial weighting.
    saliency: Map  # cS after spatial weighting.

    scene: Scene  # The resized photo, with its superpixels and proposals.
    exemplars: list[KnownScene]  # Nearest first.
    flows: list[Flow]  # To each exemplar, at the flow's size.
    coarse_depth: WorkingMap  # cD (Eq. 6).
    coarse_saliency: WorkingMap  # cS (Eq. 7).
    lambda1: float
    chosen: int  # The index in `scene.boxes` of the salient box (Eq. 8).
    fine_depth: WorkingMap  # fD (Eq. 9).
    enhanced_depth: WorkingMap  # finalD after Eq. 11, in [-0.5, 1.5].


def estimate(rgb: UInt8[np.ndarray, "h w 3"], database: Database) -> Estimate:
    """Estimates a photo's depth from the exemplars that resemble it, leaving out its own copies.

    The result depends on nothing but the arguments, and threads may call this at once.
    """
    settings = database.settings
    scene = analyse(rgb, settings)
    retrieved = database.retrieve(scene.rgb)
    if not retrieved:
        raise InputError(
            "Every exemplar in the database is a copy of this photo, and a photo may not use its "
            "own depth. Build the database from other photos too."
        )
    exemplars = [database.scene(index) for index in retrieved]
    coarse = first_round(scene, exemplars, settings)
    weighting = spatial_weighting(scene, settings)
    saliency = smooth(weighting, coarse.saliency)
    saliency_map = scene.paint(saliency)
    lambda1 = fit_lambda1(database.terms(index) for index in retrieved)
    chosen = choose_box(box_saliency(saliency_map, scene.boxes), scene.objectness, lambda1)
    fine = second_round(scene, scene.boxes[chosen], exemplars, settings)
    final = [first + second for first, second in zip(coarse.depth, fine, strict=True)]  # Eq. 10.
    enhanced = enhance_scene(scene, final, saliency, settings)

    def at_photo_size(working: WorkingMap) -> Map:
        return resize(working, rgb.shape).clip(0, 1)

    return Estimate(
        depth_plus=at_photo_size(_stretch(scene.paint(smooth(weighting, enhanced)))),
        depth_minus=at_photo_size(scene.paint(smooth(weighting, coarse.depth))),
        saliency=at_photo_size(saliency_map),
        scene=scene,
        exemplars=exemplars,
        flows=coarse.flows,
        coarse_depth=scene.paint(coarse.depth),
        coarse_saliency=scene.paint(coarse.saliency),
        lambda1=lambda1,
        chosen=chosen,
        fine_depth=scene.paint(fine),
        enhanced_depth=scene.paint(enhanced),
    )


def _stretch(depth: WorkingMap) -> WorkingMap:
    """Rescales to [0, 1]. A flat map becomes 0.5, as flat sensor depth does."""
    spread = np.ptp(depth)
    return (depth - depth.min()) / spread if spread > 1e-4 else np.full_like(depth, 0.5)
