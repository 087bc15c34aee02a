"""How a net's small map is brought to the size of its photo."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32

from rgbd_jax.images.edges import refine
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.panoramas import Logits, join_views, views_of
from rgbd_jax.images.pixels import resize


class Bilinear:
    """Shows the net the whole photo, and enlarges its logits bilinearly."""

    def views(self, frame: Frame) -> list[Frame]:
        """Returns the parts of a frame that the net is to see."""
        return [frame]

    def enlarge(self, logits: Sequence[Logits], frame: Frame) -> Float32[np.ndarray, "h w"]:
        """Returns logits at the photo's size, from those of its views."""
        return resize(logits[0], frame.rgb.shape)

    def saliency(self, logits: Sequence[Logits], frame: Frame) -> Float32[np.ndarray, "h w"]:
        """Returns the map in [0, 1] at the photo's size. Transparent pixels are not salient."""
        saliency = 0.5 + 0.5 * np.tanh(self.enlarge(logits, frame) / 2)  # This cannot overflow.
        if frame.alpha is None:
            return saliency
        return np.minimum(saliency, frame.alpha / np.float32(frame.alpha.max()))


class FittedToEdges(Bilinear):
    """Shows the net a long photo in parts, and fits its logits to the photo's own edges.

    It suits a net that leaves a view without an object empty.
    """

    def views(self, frame: Frame) -> list[Frame]:
        """Returns the whole frame and, if it is long, views along it."""
        return views_of(frame)

    def enlarge(self, logits: Sequence[Logits], frame: Frame) -> Float32[np.ndarray, "h w"]:
        """Joins the views, and enlarges them with a guided filter."""
        return refine(join_views(logits, frame.rgb.shape), frame.rgb)
