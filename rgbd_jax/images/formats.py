"""Decoding each file format to a picture, at its full precision."""

import dataclasses
import io
from collections.abc import Sequence
from pathlib import PurePath

import imagecodecs
import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from rgbd_jax._util.notices import say_once
from rgbd_jax.errors import InputError
from rgbd_jax.images.arrays import READERS, Stream, read_netpbm
from rgbd_jax.images.limits import TOO_LARGE, check_size
from rgbd_jax.images.locations import File
from rgbd_jax.images.pictures import (
    Picture,
    as_orientation,
    from_pillow,
    orient,
    orientation_of,
    to_srgb,
    with_channels,
)
from rgbd_jax.images.pixels import to_uint8

ARRAY_SUFFIXES = {*READERS, ".pfm"}
# HEIC cannot be decoded. It is listed so that such a photo gets a message and is not passed over.
SUFFIXES = ARRAY_SUFFIXES | {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif", ".gif", ".heic"),
    *(".tif", ".tiff", ".pgm", ".ppm"),
}
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF")
_NETPBM = (b"P2", b"P3", b"P5", b"P6", b"Pf", b"PF")

# Editors write more than the 1 MB that Pillow allows one chunk. Its limit on their sum stays.
PngImagePlugin.MAX_TEXT_CHUNK = max(PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY)


def decode(file: File) -> Picture:
    """Decodes a file, or raises InputError if it is damaged, too large or not a picture."""
    with file.open() as stream:
        try:
            picture = _decode(stream, PurePath(file.name).suffix.lower())
        except InputError as error:
            raise InputError(f"{file.name} {error}") from None
        except Image.DecompressionBombError:
            raise InputError(f"{file.name} {TOO_LARGE}") from None
        except UnidentifiedImageError:
            raise InputError(
                f"{file.name} is empty, damaged or in a format that cannot be read. Replace it "
                "with a PNG or JPEG."
            ) from None
        except Exception as error:  # Each decoder has its own errors for a damaged file.
            raise InputError(
                f"{file.name} is truncated or damaged ({error}). Replace it with a whole copy."
            ) from error
    if picture.several:
        say_once(file.name, f"{file.name} has several frames. Only the first is used.")
    return picture


def stored_orientation(file: File) -> int | None:
    """Returns the EXIF orientation in a file's header, or None if it has none or is damaged."""
    try:
        with Image.open(io.BytesIO(data := file.read()), formats=_PILLOW_FORMATS) as image:
            return _orientation(image, data)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def stored_size(file: File) -> tuple[int, int] | None:
    """Returns the width and height in a file's header, before any turn, or None if it has none."""
    try:
        with file.open() as stream, Image.open(stream, formats=_PILLOW_FORMATS) as image:
            return image.size
    except (OSError, ValueError, Image.DecompressionBombError):  # Decoding it will say why.
        return None


def _decode(stream: Stream, suffix: str) -> Picture:
    if reader := READERS.get(suffix):
        pixels = with_channels(reader(stream))
        return Picture(pixels, f"{suffix[1:].upper()} {pixels.dtype}")
    magic = stream.read(2)
    stream.seek(0)
    if magic in _NETPBM:
        pixels, maximum = read_netpbm(stream)
        floats = pixels.dtype.kind == "f"
        encoding = f"{'PFM' if floats else 'PPM'} {pixels.dtype}"
        return Picture(with_channels(pixels), encoding, maximum=None if floats else int(maximum))
    return (_read_tiff if magic in (b"II", b"MM") else _read_image)(stream.read())


def _orientation(image: Image.Image, data: bytes) -> int | None:
    if image.format == "PNG" and not image.info and b"eXIf" not in data:
        return None  # Pillow would decode the whole picture to look for a tag after it.
    return orientation_of(image)


def _read_image(data: bytes) -> Picture:
    with Image.open(io.BytesIO(data), formats=_PILLOW_FORMATS) as image:
        check_size(image.size)
        several, tag = getattr(image, "is_animated", False), _orientation(image, data)
        # Pillow cuts 16-bit colour to 8 bits, and takes twice as long over grey.
        direct = image.format == "PNG" and (data[24] == 16 or image.mode in ("1", "L"))
        picture = from_pillow(image, tag, imagecodecs.png_decode(data) if direct else None)
    plain = picture.encoding == "JPEG RGB" and tag in (None, 1)
    return dataclasses.replace(picture, several=several, jpeg=data if plain else None)


def _read_tiff(data: bytes) -> Picture:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page, several = tiff.pages.first, tiff.pages.is_multipage
        check_size((page.imagelength, page.imagewidth, page.samplesperpixel, page.imagedepth))
        if page.bitspersample <= 8:
            return _read_image(data)
        kind = getattr(page.photometric, "name", page.photometric)
        if kind not in ("MINISBLACK", "MINISWHITE", "RGB", "SEPARATED"):
            raise InputError(f"is a {page.bitspersample}-bit TIFF in {kind}. Save it as RGB.")
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ValueError("it ends before its pixels do")  # tifffile would pad them.
        tag = as_orientation(page.tags.valueof("Orientation"))
        stored = np.moveaxis(page.asarray(), 0, -1 if page.axes[0] == "S" else 0)  # Planar or not.
        if page.extrasamples:
            stored = _with_straight_alpha(stored, page.extrasamples, kind)
        picture = Picture(
            with_channels(orient(stored, tag)),
            f"TIFF {stored.dtype}",
            tag,
            maximum=2**page.bitspersample - 1 if stored.dtype.kind == "u" else None,
            inverted=kind == "MINISWHITE",
            profile=page.iccprofile,
            several=several,
        )
    if kind != "SEPARATED":
        return picture
    ink = to_uint8(picture.shown().astype(np.float32) / (np.iinfo(stored.dtype).max))
    rgb = to_srgb(Image.frombytes("CMYK", ink.shape[1::-1], ink.tobytes()), picture.profile)
    return Picture(np.asarray(rgb), picture.encoding, tag, several=several)


def _with_straight_alpha(stored: np.ndarray, extras: Sequence[int], kind: str) -> np.ndarray:
    """Applies a TIFF's ExtraSamples: 1 is premultiplied alpha, 2 straight and 0 anything else."""
    colours, alpha = stored[..., : -len(extras)], stored[..., -len(extras), None]
    if extras[0] == 0:  # Three equal channels of depth are often stored as grey and two others.
        return stored if stored.shape[2] == 3 else colours
    if kind == "SEPARATED":
        raise InputError("is a deep TIFF in CMYK with alpha. Save it as RGB.")
    if extras[0] == 1:
        top = max(alpha.max(), 1) if stored.dtype.kind == "f" else np.iinfo(stored.dtype).max
        straight = colours * (np.float32(top) / np.where(alpha > 0, alpha, top))
        colours = straight.clip(0, top).astype(stored.dtype)
    return np.dstack([colours, alpha])
