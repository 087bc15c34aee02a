"""A decoded picture and the facts in its header, from a file or from memory."""

import dataclasses
import io
import struct
from typing import Any

import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import ExifTags, Image

from rgbd_jax.errors import InputError
from rgbd_jax.images.limits import check_size
from rgbd_jax.images.pixels import is_coloured

Pixels = Shaped[np.ndarray, "h w c"]


@dataclasses.dataclass(frozen=True)
class Picture:
    """Pixels as they were stored, and how to show them.

    Attributes:
        pixels: Grey, grey and alpha, RGB or RGBA, already turned by the file's own EXIF tag.
        encoding: The format and pixel type, for reports.
        orientation: That tag, or None.
        maximum: The value of full intensity, if the header gives one below that of the type.
        inverted: Whether 0 is white.
        profile: The ICC colour profile.
        indices: The palette indices, unless the palette is one of greys.
        several: Whether there were more frames than this one.
        jpeg: The file itself, if it is a JPEG that any decoder turns into these pixels.
    """

    pixels: Pixels
    encoding: str
    orientation: int | None = None
    maximum: int | None = None
    inverted: bool = False
    profile: bytes | None = None
    indices: UInt8[np.ndarray, "h w"] | None = None
    several: bool = False
    jpeg: bytes | None = None

    def shown(self) -> Pixels:
        """Returns the pixels with black at 0, and white at the top of their type or at 1.0."""
        pixels = self.pixels
        top = np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1
        if self.maximum not in (None, top):
            scaled = pixels * np.float32(top / self.maximum)
            pixels = np.rint(scaled).clip(0, top).astype(pixels.dtype)
        return np.dstack([top - pixels[..., 0], pixels[..., 1:]]) if self.inverted else pixels


def with_channels(array: np.ndarray) -> Pixels:
    """Returns an array as height by width by channels, without any other axes of length 1."""
    pixels = array
    while pixels.ndim > 2 and (pixels.ndim > 3 or pixels.shape[2] > 4) and 1 in pixels.shape:
        pixels = pixels.squeeze(pixels.shape.index(1))
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    numbers = pixels.size and pixels.dtype.kind in "buif"
    if not numbers or pixels.ndim != 3 or pixels.shape[2] > 4:
        raise InputError(
            f"is a {array.dtype} array of shape {array.shape}. Give one picture as numbers, "
            "channels last."
        )
    check_size(pixels.shape)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def in_memory(source: Any) -> Picture:
    """Returns the picture of a Pillow image, as of its file, or of anything like an array."""
    if isinstance(source, Image.Image):
        return from_pillow(source, orientation_of(source))
    pixels = with_channels(source if np.ma.isMaskedArray(source) else np.asarray(source))
    return Picture(pixels, str(pixels.dtype))


def from_pillow(image: Image.Image, tag: int | None, pixels: np.ndarray | None = None) -> Picture:
    """Returns the picture of an image whose EXIF orientation is `tag`.

    `pixels` are its stored values, where another decoder has read them.
    """
    profile = image.info.get("icc_profile") or None
    if pixels is None:
        pixels = np.asarray(_in_plain_mode(image, profile))
    if image.mode == "I" and image.format == "PPM":  # Pillow holds those 16 bits in 32.
        pixels = pixels.astype(np.uint16)
    turn = None if image.format == "TIFF" else tag  # Pillow turns a TIFF as it loads it.
    palette = np.array(image.getpalette() if image.mode == "P" else [], np.uint8).reshape(-1, 1, 3)
    coloured = image.mode == "P" and (not palette.any() or is_coloured(palette.repeat(4, 0)))
    tiff = getattr(image, "tag_v2", {}) if image.mode.startswith("I;16") else {}
    return Picture(
        with_channels(orient(pixels, turn)),
        f"{image.format} {image.mode}",
        tag,
        maximum=4095 if tiff.get(ExifTags.Base.BitsPerSample) == (12,) else None,
        inverted=tiff.get(ExifTags.Base.PhotometricInterpretation) == 0,
        profile=None if image.mode == "CMYK" else profile,
        indices=orient(np.asarray(image), turn) if coloured else None,
    )


def _in_plain_mode(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Returns an image whose values are grey or RGB, with alpha if any of it is transparent."""
    if image.mode in ("LA", "RGBA", "F") or image.mode.startswith("I"):
        return image
    if image.has_transparency_data:
        return image.convert("RGBA")
    if image.mode == "CMYK":
        return to_srgb(image, profile)
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Converts a grey or CMYK image to RGB, through its colour profile if it has one."""
    if colour_space(profile) != {"L": "GRAY", "CMYK": "CMYK"}[image.mode]:
        return image.convert("RGB")
    from PIL import ImageCms

    srgb = ImageCms.createProfile("sRGB")
    try:
        converted = ImageCms.profileToProfile(
            image, io.BytesIO(profile or b""), srgb, outputMode="RGB"
        )
    except ImageCms.PyCMSError as error:
        raise InputError(f"has a damaged colour profile ({error}). Save it again.") from error
    assert converted is not None
    return converted


def colour_space(profile: bytes | None) -> str:
    """Returns what an ICC profile's header says that it describes, such as `RGB` or `GRAY`."""
    return (profile or b"")[16:20].decode("latin-1").strip()


def as_orientation(value: object) -> int | None:
    """Returns the value of an EXIF orientation tag, or None if it is not a valid one."""
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else None


def orientation_of(image: Image.Image) -> int | None:
    """Returns an image's EXIF orientation, or None."""
    try:
        return as_orientation(image.getexif().get(ExifTags.Base.Orientation))
    except (SyntaxError, struct.error):  # Malformed EXIF, which Pillow passes over in a JPEG.
        return None


def orient(pixels: Shaped[np.ndarray, "h w ..."], tag: int | None) -> Shaped[np.ndarray, "_ _ ..."]:
    """Turns an array as the EXIF orientation `tag` says."""
    if tag in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    rows, columns = -1 if tag in (3, 4, 7, 8) else 1, -1 if tag in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])
