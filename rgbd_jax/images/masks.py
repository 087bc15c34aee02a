"""Turning the many encodings of masks and saliency maps into one."""

import numpy as np
from jaxtyping import Bool, Shaped, UInt8

from rgbd_jax.errors import InputError
from rgbd_jax.images.pixels import is_coloured, to_uint8

THRESHOLD = 128  # The benchmarks' rule: foreground is brighter than this.


def _flatten(pixels: Shaped[np.ndarray, "h w ..."]) -> tuple[UInt8[np.ndarray, "h w"], bool]:
    """Returns the grey picture in a file, and whether that is the brightest channel of colours.

    Where part of the file is transparent, alpha is the picture, unless the opaque part is itself
    a grey picture with both dark and light in it.
    """
    pixels = to_uint8(np.atleast_3d(pixels))
    planes = list(np.moveaxis(pixels, 2, 0))
    alpha = planes.pop() if len(planes) in (2, 4) else None
    grey = planes[0] if len(planes) == 1 else np.maximum(np.maximum(*planes[:2]), planes[2])
    if alpha is None or alpha.min() > THRESHOLD:
        return grey, is_coloured(pixels)
    visible = grey[alpha > THRESHOLD]
    if not is_coloured(pixels) and visible.size and visible.min() < 32 and visible.max() > 223:
        return np.minimum(grey, alpha), False
    return alpha, False


def to_map(pixels: Shaped[np.ndarray, "h w ..."]) -> UInt8[np.ndarray, "h w"]:
    """Returns a saliency map as 8-bit grey, or raises InputError for a colourised one."""
    grey, coloured = _flatten(pixels)
    if coloured:
        raise InputError("is a colourised picture, not saliency values. Save it in grey.")
    return grey


def to_mask(pixels: Shaped[np.ndarray, "h w ..."]) -> Bool[np.ndarray, "h w"]:
    """Returns the foreground: above 128, the one label as in 0/1, or colour on black."""
    if pixels.dtype.kind == "f" and pixels.max() > 1.5:  # Floats on the scale 0-255.
        pixels = pixels / 255
    grey, coloured = _flatten(pixels)
    peak = grey.max()
    if coloured:
        if grey.min() > peak // 4 and np.ptp(pixels, axis=(0, 1)).any():
            raise _unclear("has several colours and no black")
        return grey > peak // 2
    if 0 < peak <= THRESHOLD:
        if ((grey > 0) & (grey < peak)).any():
            raise _unclear(f"has several levels and none above {THRESHOLD} (the highest is {peak})")
        return grey == peak
    foreground = grey > THRESHOLD
    area = np.count_nonzero(foreground)
    if area < (rest := np.count_nonzero(grey) - area) and np.count_nonzero(grey == 1) == rest:
        raise _unclear("labels more pixels 1 than 255")
    return foreground


def _unclear(cause: str) -> InputError:
    return InputError(f"{cause}, so its foreground is unclear. Save that as 255 and the rest as 0.")
