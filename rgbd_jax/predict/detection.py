"""What a predictor finds in one photo, in each form that users need."""

import dataclasses

import cv2
import numpy as np
from jaxtyping import Bool, Float32, UInt8

from rgbd_jax.images.edges import cut_out
from rgbd_jax.images.pixels import to_uint8

_OUTLINE = (255, 210, 0)


@dataclasses.dataclass(frozen=True)
class Detection:
    """A photo's saliency. Every picture is at the photo's size.

    Attributes:
        depth_rating: How far `bpgnet-lite` trusted the depth map, from 0 (ignored) to 1. None
            without depth, and for other models.
        alpha: The photo's own transparency, if it has any. No cut-out is more opaque.
        profile: The ICC profile that the photo, the cut-out and the overlay are in, if any.
    """

    rgb: UInt8[np.ndarray, "h w 3"] = dataclasses.field(repr=False)
    saliency: Float32[np.ndarray, "h w"] = dataclasses.field(repr=False)
    depth_rating: float | None
    alpha: UInt8[np.ndarray, "h w"] | None = dataclasses.field(default=None, repr=False)
    profile: bytes | None = dataclasses.field(default=None, repr=False)

    @property
    def mask(self) -> Bool[np.ndarray, "h w"]:
        """Where the saliency is above a half."""
        return self.saliency > 0.5

    @property
    def cutout(self) -> UInt8[np.ndarray, "h w 4"]:
        """The object as RGBA with straight alpha: clear below 0.2, and opaque above 0.8."""
        alpha = to_uint8(((self.saliency - 0.2) / 0.6).clip(0, 1))
        cutout = cut_out(self.rgb, alpha)
        if self.alpha is not None:
            cutout[..., 3] = np.minimum(alpha, self.alpha)
        return cutout

    @property
    def overlay(self) -> UInt8[np.ndarray, "h w 3"]:
        """The photo with the mask outlined, and the rest dimmed."""
        mask = self.mask.view(np.uint8)
        picture = cv2.copyTo(self.rgb, mask, self.rgb // 3)
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
        return cv2.drawContours(picture, outlines, -1, _OUTLINE, max(max(picture.shape) // 300, 1))
