"""Decoding each file format to an array, at its full precision."""

import dataclasses
import io
import math
import struct
from collections.abc import Sequence
from pathlib import PurePath

import cv2
import imagecodecs
import numpy as np
from jaxtyping import Shaped, UInt8
from PIL import ExifTags, Image, UnidentifiedImageError

from rgbd_jax.errors import InputError
from rgbd_jax.images.files import File

MAX_PIXELS = 102_000_000
ARRAY_SUFFIXES = {".npy", ".mat", ".exr", ".pfm"}
# HEIC cannot be decoded. It is listed so that such a photo gets a message and is not passed over.
SUFFIXES = ARRAY_SUFFIXES | {
    *(".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif", ".gif", ".heic"),
    *(".tif", ".tiff", ".pgm", ".ppm"),
}
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF")

Pixels = Shaped[np.ndarray, "h w c"]


@dataclasses.dataclass(frozen=True)
class Picture:
    """A decoded file.

    Attributes:
        pixels: Grey, grey and alpha, RGB or RGBA, already turned by the file's own EXIF tag.
        orientation: That tag, or None.
        encoding: The format and pixel type, for reports.
        labels: The palette indices, if they are few and none of their colours is black.
        jpeg: The file itself, if it is a JPEG that any decoder turns into these pixels.
    """

    pixels: Pixels
    orientation: int | None
    encoding: str
    jpeg: bytes | None = None
    labels: UInt8[np.ndarray, "h w"] | None = None


def decode(file: File) -> Picture:
    """Decodes a file, or raises InputError if it is damaged, too large or not a picture."""
    data, suffix = file.read(), PurePath(file.name).suffix.lower()
    try:
        if reader := _ARRAY_READERS.get(suffix):
            pixels = reader(data)
            picture = Picture(pixels, None, f"{suffix[1:].upper()} {pixels.dtype}")
        else:
            picture = _read_tiff(data) if data[:2] in (b"II", b"MM") else _read_image(data)
        return dataclasses.replace(picture, pixels=_with_channels(picture.pixels))
    except InputError as error:
        raise InputError(f"{file.name} {error}") from None
    except Image.DecompressionBombError:
        raise InputError(f"{file.name} {_TOO_LARGE}") from None
    except UnidentifiedImageError:
        raise InputError(
            f"{file.name} is empty, damaged or in a format that cannot be read. Replace it with a "
            "PNG or JPEG."
        ) from None
    except Exception as error:  # Each decoder has its own errors for a damaged file.
        raise InputError(
            f"{file.name} is truncated or damaged ({error}). Replace it with a whole copy."
        ) from error


def stored_orientation(file: File) -> int | None:
    """Returns the EXIF orientation in a file's header, or None if it has none or is damaged."""
    try:
        with Image.open(io.BytesIO(data := file.read()), formats=_PILLOW_FORMATS) as image:
            return _orientation(image, data)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def orient(pixels: Shaped[np.ndarray, "h w ..."], tag: int | None) -> Shaped[np.ndarray, "_ _ ..."]:
    """Turns an array as the EXIF orientation `tag` says."""
    if tag in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    rows, columns = -1 if tag in (3, 4, 7, 8) else 1, -1 if tag in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(pixels[::rows, ::columns])


_TOO_LARGE = f"is larger than the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."


def _check_size(shape: Sequence[int]) -> None:
    if math.prod(map(int, shape)) > 4 * MAX_PIXELS or math.prod(map(int, shape[:2])) > MAX_PIXELS:
        raise InputError(_TOO_LARGE)


def _with_channels(pixels: np.ndarray) -> Pixels:
    if pixels.ndim == 3 and pixels.shape[0] == 1 and pixels.shape[2] > 4:
        pixels = pixels[0]
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if (
        pixels.ndim != 3
        or pixels.shape[2] > 4
        or not pixels.size
        or pixels.dtype.kind not in "buif"
    ):
        raise InputError(
            f"holds a {pixels.dtype} array of shape {pixels.shape}, which is not a picture. Save "
            "one array of numbers, height by width."
        )
    _check_size(pixels.shape)
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _tag(value: object) -> int | None:
    return int(value) if isinstance(value, int) and 1 <= value <= 8 else None


def _orientation(image: Image.Image, data: bytes) -> int | None:
    if image.format == "PNG" and not image.info and b"eXIf" not in data:
        return None  # Pillow would decode the whole picture to look for a tag after it.
    try:
        return _tag(image.getexif().get(ExifTags.Base.Orientation))
    except (SyntaxError, struct.error):  # Malformed EXIF, which Pillow passes over in a JPEG.
        return None


def _read_image(data: bytes) -> Picture:
    with Image.open(io.BytesIO(data), formats=_PILLOW_FORMATS) as image:
        _check_size(image.size)
        tag = _orientation(image, data)
        encoding = f"{image.format} {image.mode}"
        # Pillow cuts 16-bit colour to 8 bits and takes twice as long over grey. It rescales PPM.
        if image.format == "PNG" and (data[24] == 16 or image.mode in ("1", "L")):
            pixels = imagecodecs.png_decode(data)
        elif image.format == "PPM":
            pixels = _read_opencv(data)
        elif image.mode in ("L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I"):
            pixels = np.asarray(image)
        else:
            pixels = np.asarray(image.convert("RGBA" if image.has_transparency_data else "RGB"))
        turn = None if image.format == "TIFF" else tag  # Pillow turns a TIFF as it loads it.
        labelled = image.mode == "P" and image.getcolors(8) and pixels[..., :3].any(2).all()
        labels = orient(np.asarray(image), turn) if labelled else None
    plain = encoding == "JPEG RGB" and tag in (None, 1)
    return Picture(orient(pixels, turn), tag, encoding, data if plain else None, labels)


def _read_opencv(data: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("its pixels cannot be decoded")
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def _read_tiff(data: bytes) -> Picture:
    import tifffile

    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        page = tiff.pages.first
        _check_size((page.imagelength, page.imagewidth))
        if page.bitspersample <= 8:
            return _read_image(data)
        tag = _tag(page.tags.valueof("Orientation"))
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
            raise ValueError("it ends before its pixels do")  # tifffile would pad them.
        pixels = np.moveaxis(page.asarray(), 0, -1 if page.axes[0] == "S" else 0)  # Planar or not.
        return Picture(orient(pixels, tag), tag, f"TIFF {pixels.dtype}")


def _read_npy(data: bytes) -> np.ndarray:
    if b"'|O'" in data[:64]:
        raise InputError("holds pickled objects, which are never loaded. Save an array of numbers.")
    return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)


def _read_mat(data: bytes) -> np.ndarray:
    import scipy.io

    if data.startswith(b"MATLAB 7.3"):
        raise InputError("is a MATLAB 7.3 file. Save it again with save(..., '-v7').")
    shapes = {
        name: shape
        for name, shape, kind in scipy.io.whosmat(io.BytesIO(data))
        if min(shape[:2], default=0) > 4 and kind not in ("struct", "cell", "char", "sparse")
    }
    names = [name for name in shapes if "depth" in name.lower()] or list(shapes)
    if "rawDepth" in names:  # NLPR's name for the sensor's own reading.
        names = ["rawDepth"]
    if len(names) != 1:
        raise InputError(f"should hold one matrix, and holds {names or 'none'}. Save one alone.")
    _check_size(shapes[names[0]])
    return scipy.io.loadmat(io.BytesIO(data), variable_names=names, mat_dtype=True)[names[0]]


def _read_exr(data: bytes) -> np.ndarray:
    import OpenEXR

    first, last = OpenEXR.File(io.BytesIO(data), header_only=True).header()["dataWindow"]
    _check_size(last - first + 1)
    channels = OpenEXR.File(io.BytesIO(data), separate_channels=True).channels()
    for names in (["Z"], ["R", "G", "B"], ["Y"], list(channels)[: len(channels) == 1]):
        if names and all(name in channels for name in names):
            return np.stack([channels[name].pixels for name in names], -1)
    raise InputError(f"has the channels {list(channels)}. Save depth as Z, or as the only channel.")


_ARRAY_READERS = {".npy": _read_npy, ".mat": _read_mat, ".exr": _read_exr, ".pfm": _read_opencv}
