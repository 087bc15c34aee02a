"""Resizing, quantising and writing pixel arrays."""

from pathlib import Path

import cv2
import numpy as np
from jaxtyping import Float32, Shaped, UInt8

from rgbd_jax._util.storage import replacing
from rgbd_jax.errors import InputError


def resize(
    pixels: Shaped[np.ndarray, "h w ..."], shape: tuple[int, ...]
) -> Shaped[np.ndarray, "height width ..."]:
    """Resizes a picture, by area averaging if neither side grows and bilinearly otherwise.

    Args:
        pixels: The picture. A boolean mask stays boolean.
        shape: The new height and width. Further entries are ignored, so an array's shape will do.

    Returns:
        The resized picture, or `pixels` itself if it already has that size.
    """
    height, width = shape[:2]
    if pixels.shape[:2] == (height, width):
        return pixels
    if pixels.dtype == bool:
        return resize(pixels.astype(np.float32), shape) > 0.5
    least = min(height, pixels.shape[0]), min(width, pixels.shape[1])
    if least != (height, width) and (2 * height < pixels.shape[0] or 2 * width < pixels.shape[1]):
        pixels = resize(pixels, least)  # Bilinear weights would skip pixels of the long side.
    shrinks = height <= pixels.shape[0] and width <= pixels.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(pixels, (width, height), interpolation=method)


def resize_labels(
    labels: Shaped[np.ndarray, "h w ..."], shape: tuple[int, ...]
) -> Shaped[np.ndarray, "height width channels"]:
    """Resizes a label map by nearest neighbour, so that no labels are blended."""
    return np.atleast_3d(cv2.resize(labels, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def to_uint8(pixels: Shaped[np.ndarray, "*shape"]) -> UInt8[np.ndarray, "*shape"]:
    """Converts pixels to the nearest 8-bit level.

    Args:
        pixels: Booleans, 8-bit or 16-bit integers, or floats in [0, 1]. Integers that all lie from
            0 to 255 are taken as 8-bit levels.

    Returns:
        An 8-bit array of the same shape.

    Raises:
        InputError: If the values are out of range or NaN.
    """
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16 and pixels.max() <= 255:  # 8-bit values in a 16-bit file.
        return pixels.astype(np.uint8)
    if pixels.dtype == np.uint16:
        return np.rint(pixels / np.float32(257)).astype(np.uint8)
    low, high = pixels.min(), pixels.max()
    if pixels.dtype.kind == "i" and low >= 0 and high <= 255:
        return pixels.astype(np.uint8)
    if not -1e-3 <= low <= high <= 1 + 1e-3:  # NaN fails this too.
        raise InputError(
            f"has {pixels.dtype} values from {low} to {high}. Give 8- or 16-bit pixels, or floats "
            "in [0, 1]."
        )
    return np.rint(pixels * np.float32(255)).astype(np.uint8)


def is_coloured(pixels: Shaped[np.ndarray, "h w ..."]) -> bool:
    """Tells whether a picture has colour in it, beyond what JPEG leaves in a grey one."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return False
    colour = np.nan_to_num(pixels[::4, ::4, :3].astype(np.float32), posinf=0, neginf=0)
    tolerance = 12 if pixels.dtype == np.uint8 else 0.01 * np.abs(colour).max()
    return bool((np.ptp(colour, axis=2) > tolerance).mean() > 0.002)


def to_rgb(pixels: Shaped[np.ndarray, "h w ..."]) -> UInt8[np.ndarray, "h w 3"]:
    """Converts a grey or colour picture to 8-bit RGB, dropping any alpha."""
    pixels = np.atleast_3d(pixels)
    channels = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., [0, 0, 0]]
    return np.ascontiguousarray(to_uint8(channels))


def to_lab(rgb: UInt8[np.ndarray, "h w 3"]) -> Float32[np.ndarray, "h w 3"]:
    """Converts a photo to CIELAB."""
    return cv2.cvtColor(rgb.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def encode_png(pixels: Shaped[np.ndarray, "h w ..."]) -> bytes:
    """Encodes a grey, RGB or RGBA picture as an 8-bit PNG."""
    pixels = to_uint8(pixels)
    if pixels.ndim == 3 and pixels.shape[2] > 1:
        pixels = cv2.cvtColor(
            pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
        )
    return cv2.imencode(".png", pixels)[1].tobytes()


def write_png(path: Path, pixels: Shaped[np.ndarray, "h w ..."]) -> None:
    """Writes a picture as an 8-bit PNG. A failed write leaves no partial file.

    Args:
        path: The file to write or replace. Missing folders are created.
        pixels: A grey, RGB or RGBA picture, of any type that `to_uint8` takes.
    """
    with replacing(path) as partial:
        partial.write_bytes(encode_png(pixels))
