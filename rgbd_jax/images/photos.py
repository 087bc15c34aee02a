"""Converting a decoded picture to an 8-bit RGB photo, with its transparent parts hidden."""

import dataclasses

import cv2
import numpy as np
from PIL import Image

from rgbd_jax.errors import InputError
from rgbd_jax.images.pictures import Picture, colour_space, to_srgb
from rgbd_jax.images.pixels import to_rgb, to_uint8

_BACKDROP = 128  # The grey that shows through a transparent photo.


def to_photo(picture: Picture) -> Picture:
    """Converts a picture to RGB, or RGBA if it has transparency. Only an RGB profile is kept.

    Transparent parts are laid over grey, so the colours that they hid go no further.
    """
    pixels = picture.shown()
    rgb, profile = to_rgb(pixels), picture.profile
    if colour_space(profile) == "GRAY" and pixels.shape[2] < 3:
        rgb = np.asarray(to_srgb(Image.fromarray(rgb[..., 0]), profile))
    profile = profile if colour_space(profile) == "RGB" else None
    if pixels.shape[2] in (2, 4) and (alpha := to_uint8(pixels[..., -1])).min() < 255:
        if not alpha.any():
            raise InputError("is wholly transparent. Save it without its alpha channel.")
        share = alpha / np.float32(alpha.max())  # A photo that is faded all over hides nothing.
        rgb = cv2.blendLinear(rgb, np.full_like(rgb, _BACKDROP), share, 1 - share)
        rgb = np.dstack([rgb, alpha])
    return dataclasses.replace(picture, pixels=rgb, profile=profile)
