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
    """The estimated depth of one photo, with the intermediate results that led to it.

    The first three maps are float32 in [0, 1], at the photo's size. The other maps are at the
    working size, `Settings.size`. Symbols and equation numbers are the paper's.

    Attributes:
        depth_plus: Depth+, the final estimate, with near = high and stretched to the whole range.
        depth_minus: Depth-, which is the coarse depth after spatial weighting.
        saliency: The coarse saliency after spatial weighting.
        scene: The resized photo, with its superpixels and proposed boxes.
        exemplars: The retrieved exemplars, the most similar first.
        flows: The SIFT flow from the photo to each exemplar, at `Settings.flow_size`.
        coarse_depth: The depth that the first round transfers, cD (Eq. 6).
        coarse_saliency: The saliency that the first round transfers, cS (Eq. 7).
        lambda1: The weight of objectness against saliency in the choice of a box (Eq. 8).
        chosen: The index in `scene.boxes` of the box that holds the salient object.
        fine_depth: The depth that the second round transfers to that box, fD (Eq. 9).
        enhanced_depth: The summed depth, finalD, after Eq. 11. It lies in [-0.5, 1.5].
    """

    depth_plus: Map
    depth_minus: Map
    saliency: Map

    scene: Scene
    exemplars: list[KnownScene]
    flows: list[Flow]
    coarse_depth: WorkingMap
    coarse_saliency: WorkingMap
    lambda1: float
    chosen: int
    fine_depth: WorkingMap
    enhanced_depth: WorkingMap


def estimate(rgb: UInt8[np.ndarray, "h w 3"], database: Database) -> Estimate:
    """Estimates a photo's depth from the exemplars that resemble it.

    The result depends only on the arguments, and several threads may call this function at once.

    Args:
        rgb: The photo, at any size.
        database: The exemplars, from `open_database` or `Database.open`. Any that are copies of the
            photo are left out.

    Returns:
        Depth+, Depth- and the coarse saliency, with the intermediate results.

    Raises:
        InputError: If `rgb` is not 8-bit RGB, or if every exemplar is a copy of it.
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
