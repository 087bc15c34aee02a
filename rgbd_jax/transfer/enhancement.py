"""Saliency-aware enhancement, which lifts a region away from its surroundings (Eqs. 11-13).

As printed, the weights of Eqs. 12 and 13 cancel. They are read as weighted means, with colour
and saliency on a 0-255 scale, since on 0-1 the paper's omegas would make all weights alike.
"""

from collections.abc import Sequence

import numpy as np
import scipy.special
from jaxtyping import Float

from rgbd_jax.transfer.scene import Scene
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.weighting import weighting_matrix

Values = Float[np.ndarray, " n"]


def foreground_depth(
    depth: Values,
    centres: Float[np.ndarray, "n 2"],
    colours: Float[np.ndarray, "n 3"],
    settings: Settings,
) -> Values:
    """Eq. 12: D_FG, the mean depth nearby, favouring a like colour. `colours` are in [0, 255]."""
    radius = settings.pixels(settings.radius)
    return weighting_matrix(centres, colours, radius, settings.omega1) @ depth


def background_depth(
    depth: Values, centres: Float[np.ndarray, "n 2"], saliency: Values, settings: Settings
) -> Values:
    """Eq. 13: D_BG, the mean depth nearby, favouring an unlike cS. `saliency` is in [0, 1]."""
    radius = settings.pixels(settings.radius)
    return weighting_matrix(centres, 255 * saliency[:, None], radius, -settings.omega2) @ depth


def enhance(depth: Values, foreground: Values, background: Values, dead_zone: float) -> Values:
    """Eq. 11: half the depth, plus half of sign(gap) sigmoid(|gap|), where gap = D_FG - D_BG.

    The second term jumps by 0.5 at a gap of 0, which would turn noise into steps, so the sign of
    a gap within `dead_zone` is 0.
    """
    gap = foreground - background
    sign = np.sign(gap) * (np.abs(gap) > dead_zone)
    return 0.5 * depth + 0.5 * sign * scipy.special.expit(np.abs(gap))


def enhance_scene(
    scene: Scene, depth: Sequence[Values], saliency: Sequence[Values], settings: Settings
) -> list[Values]:
    """Runs Eqs. 11-13 on finalD and cS at every scale."""
    enhanced = []
    for superpixels, values, salient in zip(scene.scales, depth, saliency, strict=True):
        centres, colours = superpixels.centres, superpixels.average(scene.rgb)
        foreground = foreground_depth(values, centres, colours, settings)
        background = background_depth(values, centres, salient, settings)
        enhanced.append(enhance(values, foreground, background, settings.dead_zone))
    return enhanced
