"""Turning the many encodings of masks and saliency maps into one."""

import numpy as np
from jaxtyping import Bool, Shaped, UInt8

from rgbd_jax.errors import InputError
from rgbd_jax.images.pixels import to_uint8

THRESHOLD = 128  # The benchmarks' rule: foreground is brighter than this.


def to_map(pixels: Shaped[np.ndarray, "h w ..."]) -> UInt8[np.ndarray, "h w"]:
    """Returns a saliency map or a mask as 8-bit grey.

    A colour counts as its brightest channel. Where alpha varies it is the map, unless the opaque
    part is itself a grey picture with both dark and light in it.
    """
    pixels = np.atleast_3d(pixels)
    if pixels.dtype == np.uint16 and pixels.max() <= 255:  # 8-bit values in a 16-bit file.
        pixels = pixels.astype(np.uint8)
    planes = list(np.moveaxis(to_uint8(pixels), 2, 0))
    alpha = planes.pop() if len(planes) in (2, 4) else None
    grey = planes[0] if len(planes) == 1 else np.maximum(np.maximum(*planes[:2]), planes[2])
    if alpha is None or alpha.min() == 255:
        return grey
    visible = grey[alpha > THRESHOLD]
    is_grey = all(np.array_equal(plane, grey) for plane in planes)
    if is_grey and visible.size and visible.min() < 32 and visible.max() > 223:
        return np.minimum(grey, alpha)
    return alpha


def to_mask(pixels: Shaped[np.ndarray, "h w ..."]) -> Bool[np.ndarray, "h w"]:
    """Returns the foreground: brighter than 128, or the one label of a mask such as 0/1."""
    if pixels.dtype.kind == "f" and pixels.max() > 1.5:  # Floats on the scale 0-255.
        pixels = pixels / 255
    grey = to_map(pixels)
    peak = grey.max()
    if peak > THRESHOLD or peak == 0:
        return grey > THRESHOLD
    if ((grey > 0) & (grey < peak)).any():
        raise InputError(
            f"has several levels and none above {THRESHOLD} (the highest is {peak}), so its "
            "foreground is unclear. Save the foreground as 255 and the rest as 0."
        )
    return grey == peak
