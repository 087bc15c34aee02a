"""Fitting a small map to the edges of its full-size photo, and cutting the object out."""

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

from rgbd_jax.images.pixels import resize

_SURE = 8  # A logit beyond which an 8-bit map is 0 or 255.
_WINDOW = (3, 3)
_RIDGE = 30.0  # The variance of colour, in 8-bit levels, below which an edge does not count.


def refine(
    logits: Float32[np.ndarray, "_ _"], rgb: UInt8[np.ndarray, "h w 3"]
) -> Float32[np.ndarray, "h w"]:
    """Enlarges logits to the photo, with the detail of its colours (after He and Sun, 2015).

    Around each pixel, the logits are fitted as a linear function of the colour at their own size.
    Those slopes, times the detail that shrinking took from the photo, are added.
    """
    logits = logits.clip(-_SURE, _SURE)
    enlarged = resize(logits, rgb.shape)
    if rgb.shape[0] <= logits.shape[0] and rgb.shape[1] <= logits.shape[1]:
        return enlarged
    small = [plane.astype(np.float32) for plane in cv2.split(resize(rgb, logits.shape))]
    for channel, slope in enumerate(_slopes(small, logits)):
        detail = rgb[..., channel] - resize(small[channel], rgb.shape)
        enlarged += resize(slope, rgb.shape) * detail
    return enlarged


def _slopes(colours: list[np.ndarray], values: np.ndarray) -> list[np.ndarray]:
    """Solves each window's ridge regression by Cramer's rule."""
    planes = [*colours, values]
    means = [cv2.blur(plane, _WINDOW) for plane in planes]

    def covariance(i: int, j: int) -> np.ndarray:
        return cv2.blur(planes[i] * planes[j], _WINDOW) - means[i] * means[j] + _RIDGE * (i == j)

    a, b, c, d, e, f = (covariance(i, j) for i in range(3) for j in range(i, 3))
    x, y, z = (covariance(i, 3) for i in range(3))
    p, q, r, s = d * f - e * e, c * e - b * f, b * e - c * d, b * c - a * e
    rows = ((p, q, r), (q, a * f - c * c, s), (r, s, a * d - b * b))
    determinant = a * p + b * q + c * r
    return [cv2.blur((u * x + v * y + w * z) / determinant, _WINDOW) for u, v, w in rows]


def cut_out(
    rgb: UInt8[np.ndarray, "h w 3"], alpha: UInt8[np.ndarray, "h w"]
) -> UInt8[np.ndarray, "h w 4"]:
    """Returns RGBA with straight alpha, and with the background taken out of the edge's colours.

    This is Forte and Pitié's blur fusion (2021). Opaque pixels keep their colour. Clear ones take
    the object's nearby colour, so they neither darken a resized edge nor give the background away.
    """
    shape = tuple(max(side * 512 // max(*alpha.shape, 512), 1) for side in alpha.shape)
    colours, share = resize(rgb, shape).astype(np.float32), resize(alpha, shape) / np.float32(255)
    front, back = (resize(_spread(colours, part**24), rgb.shape) for part in (share, 1 - share))
    edge = (alpha > 0) & (alpha < 255)
    a, f, b = (part[edge].astype(np.float32) for part in (alpha[..., None], front, back))
    a /= 255
    result = np.where(alpha[..., None] == 255, rgb, front)
    result[edge] = np.rint(f + a * (rgb[edge] - a * f - (1 - a) * b)).clip(0, 255)
    return np.dstack([result, alpha])


def _spread(colours: np.ndarray, weights: np.ndarray) -> UInt8[np.ndarray, "h w 3"]:
    """Returns a weighted mean of the nearby colours, from as far away as it takes."""
    weighted = np.dstack([colours * weights[..., None], weights])
    sums = cv2.blur(weighted, (7, 7)) + 1e-2 * cv2.blur(weighted, (45, 45))
    sums += 1e-4 * weighted.mean((0, 1))
    return np.rint(sums[..., :3] / np.maximum(sums[..., 3:], 1e-12)).clip(0, 255).astype(np.uint8)
