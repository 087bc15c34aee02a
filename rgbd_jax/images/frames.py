"""Reading a photo with its depth and mask, all upright and aligned."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Bool, Shaped, UInt8

from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.depth import to_depth
from rgbd_jax.images.files import File
from rgbd_jax.images.formats import Picture, decode, orient, stored_orientation
from rgbd_jax.images.masks import to_map, to_mask
from rgbd_jax.images.pixels import is_coloured, to_rgb

Untagged = Literal["stored", "upright"]
Readable = File | Path | str


@dataclasses.dataclass(frozen=True)
class Frame:
    """One scene. Each part keeps its own size, and depth its raw values.

    `encodings` names the format and pixel type of each part that came from a file. `jpeg` is
    the photo's file if that is a plain, upright JPEG, which can be stored in place of `rgb`.
    `layers` numbers the objects of a scene that was pasted together, from 1.
    """

    rgb: UInt8[np.ndarray, "h w 3"]
    depth: Shaped[np.ndarray, "_ _"] | None = None
    mask: Bool[np.ndarray, "_ _"] | None = None
    encodings: dict[str, str] = dataclasses.field(default_factory=dict)
    jpeg: bytes | None = dataclasses.field(default=None, repr=False)
    layers: UInt8[np.ndarray, "h w"] | None = None


def _read(convert: Callable[[np.ndarray], np.ndarray], source: Readable) -> Picture:
    file = File.at(source)
    picture = decode(file)
    if convert is to_mask and picture.labels is not None and is_coloured(picture.pixels):
        return dataclasses.replace(picture, pixels=picture.labels > 0)
    with about(file.name):
        return dataclasses.replace(picture, pixels=convert(picture.pixels))


def read_photo(source: Readable) -> UInt8[np.ndarray, "h w 3"]:
    """Reads a photo as upright 8-bit RGB."""
    return _read(to_rgb, source).pixels


def read_depth(source: Readable) -> Shaped[np.ndarray, "h w"]:
    """Reads a depth file's raw values."""
    return _read(to_depth, source).pixels


def read_mask(
    source: Readable, photo: Readable | None = None, untagged: Untagged | None = None
) -> Bool[np.ndarray, "h w"]:
    """Reads a mask's foreground, aligned as in `read_frame` if its `photo` is given."""
    if photo is not None and stored_orientation(File.at(photo)) not in (None, 1):
        return np.asarray(read_frame(photo, mask=source, untagged=untagged).mask)
    return _read(to_mask, source).pixels


def read_map(source: Readable) -> UInt8[np.ndarray, "h w"]:
    """Reads a saliency map as 8-bit grey."""
    return _read(to_map, source).pixels


def read_frame(
    photo: Readable,
    depth: Readable | None = None,
    mask: Readable | None = None,
    *,
    untagged: Untagged | None = None,
) -> Frame:
    """Reads the files of one scene, or raises one InputError for all that are wrong.

    Args:
        photo, depth, mask: The files. Each is turned by its own EXIF tag.
        untagged: For a tagged photo whose depth or mask has no tag, where their shapes cannot
            tell: whether those line up with the photo as `stored` or as shown, `upright`.
    """
    readers = {"photo": (to_rgb, photo), "depth": (to_depth, depth), "mask": (to_mask, mask)}
    pictures: dict[str, Picture] = {}
    problems = []
    for role, (convert, source) in readers.items():
        if source is None:
            continue
        try:
            picture = _read(convert, source)
            if role != "photo" and "photo" in pictures:
                picture = _align(picture, pictures["photo"], File.at(source).name, untagged)
            pictures[role] = picture
        except InputError as error:
            problems += error.problems
    refuse(problems)
    parts = {role: picture.pixels for role, picture in pictures.items()}
    encodings = {role: picture.encoding for role, picture in pictures.items()}
    jpeg = pictures["photo"].jpeg
    return Frame(parts["photo"], parts.get("depth"), parts.get("mask"), encodings, jpeg)


def _lean(shape: tuple[int, ...]) -> int:
    """Returns 1 for landscape, -1 for portrait and 0 for a square."""
    return int(np.sign(shape[1] - shape[0]))


def _is_turned(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Tells whether one shape is landscape and the other portrait."""
    return _lean(shape) * _lean(other) < 0


def _align(part: Picture, photo: Picture, name: str, untagged: Untagged | None) -> Picture:
    tag, pixels = photo.orientation or 1, part.pixels
    if tag != 1 and part.orientation is None:
        if tag >= 5 and _lean(pixels.shape) and _lean(photo.pixels.shape):
            untagged = "stored" if _is_turned(pixels.shape, photo.pixels.shape) else "upright"
        if untagged is None:
            raise InputError(
                f"{name} has no EXIF orientation while its photo has {tag}, and their shapes do "
                "not show how they line up. Pass --untagged stored if it matches the photo's "
                "stored pixels, or --untagged upright if it matches the photo as shown."
            )
        pixels = orient(pixels, tag) if untagged == "stored" else pixels
    with about(name):
        check_not_turned(pixels, photo.pixels)
    return dataclasses.replace(part, pixels=pixels)


def check_not_turned(part: Shaped[np.ndarray, "_ _"], photo: UInt8[np.ndarray, "h w 3"]) -> None:
    """Raises InputError if one of a photo and its depth or mask is landscape and one portrait."""
    if _is_turned(part.shape, photo.shape):
        raise InputError(
            f"is {part.shape[1]}x{part.shape[0]} and its photo {photo.shape[1]}x{photo.shape[0]}: "
            "it is turned by 90 degrees. Rotate it to match the photo."
        )
