"""Fitting a small map to the edges of its full-size photo, and cutting the object out."""

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

from rgbd_jax.images.pixels import resize

_SURE = 8  # A logit beyond which an 8-bit map is 0 or 255.
_WINDOW = (3, 3)
_RIDGE = 30.0  # The variance of colour, in 8-bit levels, below which an edge does not count.
# The weight of a pixel's colour, by its alpha. Denormal weights would slow the blurs severalfold.
_PURITY = ((np.arange(256) / 255) ** 24).round(20).astype(np.float32)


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
    colours, levels = cv2.cvtColor(resize(rgb, shape), cv2.COLOR_RGB2RGBA), resize(alpha, shape)
    result, back = (resize(_spread(colours, part), rgb.shape) for part in (levels, 255 - levels))
    edge = np.unravel_index(np.flatnonzero((alpha > 0) & (alpha < 255)), alpha.shape)
    a, f, b = (part[edge][:, :3].astype(np.float32) for part in (alpha[..., None], result, back))
    a /= 255
    cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), (alpha == 255).view(np.uint8), result)
    result[..., :3][edge] = np.rint(f + a * (rgb[edge] - a * f - (1 - a) * b)).clip(0, 255)
    result[..., 3] = alpha
    return result


def _spread(
    colours: UInt8[np.ndarray, "h w 4"], alpha: UInt8[np.ndarray, "h w"]
) -> UInt8[np.ndarray, "h w 4"]:
    """Returns a mean of the nearby colours where `alpha` is high, from as far away as it takes.

    The last channel of `colours` is 255, and so sums the weights.
    """
    weighted = cv2.multiply(colours, cv2.merge([cv2.LUT(alpha, _PURITY)] * 4), dtype=cv2.CV_32F)
    sums = cv2.addWeighted(cv2.blur(weighted, (7, 7)), 1, cv2.blur(weighted, (45, 45)), 1e-2, 0)
    sums = cv2.add(sums, 1e-4 * np.array(cv2.mean(weighted)))
    total = np.maximum(sums[..., 3], 255e-12)
    return cv2.divide(sums, cv2.merge([total] * 4), scale=255, dtype=cv2.CV_8U)
