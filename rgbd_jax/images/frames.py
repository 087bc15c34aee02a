"""Reading a photo with its depth and mask, all upright and aligned."""

import dataclasses
from pathlib import Path
from typing import Literal

import numpy as np
from jaxtyping import Bool, Shaped, UInt8
from PIL import Image

from rgbd_jax._util.notices import say_once
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.depth import to_depth
from rgbd_jax.images.formats import decode, stored_orientation
from rgbd_jax.images.locations import File
from rgbd_jax.images.masks import to_map, to_mask
from rgbd_jax.images.photos import to_photo
from rgbd_jax.images.pictures import Picture, in_memory, orient
from rgbd_jax.images.pixels import to_rgb

Untagged = Literal["stored", "upright"]
Stored = File | Path | str
Readable = Stored | Image.Image | np.ndarray

_SAME_SHAPE = 0.03  # How far two aspect ratios may differ, as rounding and slight crops leave them.


@dataclasses.dataclass(frozen=True)
class Frame:
    """The photo, depth map and mask of one scene. Each keeps its own size.

    Attributes:
        rgb: The upright photo.
        depth: The depth map's raw values, or None. `normalise_depth` scales them to [0, 1].
        mask: True on the salient object, or None if the scene has no mask.
        encodings: The file format and pixel type of the `photo`, the `depth` and the `mask`.
        jpeg: The bytes of the photo's file if it is a plain, upright JPEG. They can be stored in
            place of `rgb`.
        layers: In a scene that was pasted together, the number of each pixel's object, from 1.
        alpha: The photo's own transparency, if it has any. `rgb` is grey where this is 0.
        profile: The photo's ICC colour profile, if it has one.
    """

    rgb: UInt8[np.ndarray, "h w 3"]
    depth: Shaped[np.ndarray, "_ _"] | None = None
    mask: Bool[np.ndarray, "_ _"] | None = None
    encodings: dict[str, str] = dataclasses.field(default_factory=dict)
    jpeg: bytes | None = dataclasses.field(default=None, repr=False)
    layers: UInt8[np.ndarray, "h w"] | None = None
    alpha: UInt8[np.ndarray, "h w"] | None = None
    profile: bytes | None = dataclasses.field(default=None, repr=False)


def _name(role: str, source: Readable) -> str:
    if isinstance(source, Stored):
        return source.name if isinstance(source, File) else str(source)
    return f"The {role}"


def _read(role: str, source: Readable) -> Picture:
    """Reads a source, and converts its pixels by the rules for a photo, depth, mask or map."""
    name = _name(role, source)
    decoded = decode(File.at(source)) if isinstance(source, Stored) else None
    with about(name):
        picture = decoded or in_memory(source)
        if role == "photo":
            return to_photo(picture)
        if role == "mask":
            return dataclasses.replace(picture, pixels=to_mask(picture, name))
        return dataclasses.replace(picture, pixels=(to_map if role == "map" else to_depth)(picture))


def read_photo(source: Readable) -> UInt8[np.ndarray, "h w 3"]:
    """Reads a photo.

    Args:
        source: A path, a `File`, a Pillow image or an array.

    Returns:
        The photo as upright 8-bit RGB. Transparent parts are laid over grey.
    """
    return to_rgb(_read("photo", source).pixels)


def read_depth(source: Readable) -> Shaped[np.ndarray, "h w"]:
    """Reads a depth map without scaling it.

    Args:
        source: A path, a `File`, a Pillow image or an array.

    Returns:
        The raw values, in the file's own unit. `normalise_depth` scales them to [0, 1].
    """
    return _read("depth", source).pixels


def read_mask(
    source: Readable, photo: Stored | None = None, untagged: Untagged | None = None
) -> Bool[np.ndarray, "h w"]:
    """Reads a binary mask, a soft mask, a label map or a cut-out as a foreground mask.

    Args:
        source: A path, a `File`, a Pillow image or an array.
        photo: The file of the mask's photo. If its EXIF tag turns it, the mask is aligned with it.
        untagged: How a mask without an EXIF tag lines up with that photo, as in `read_frame`.

    Returns:
        True on the foreground.
    """
    if photo is not None and stored_orientation(File.at(photo)) not in (None, 1):
        return np.asarray(read_frame(photo, mask=source, untagged=untagged).mask)
    return _read("mask", source).pixels


def read_map(source: Readable) -> Shaped[np.ndarray, "h w"]:
    """Reads a saliency map.

    Args:
        source: A path, a `File`, a Pillow image or an array.

    Returns:
        The map as one grey channel, at the precision that it was saved in.
    """
    return _read("map", source).pixels


def read_frame(
    photo: Readable,
    depth: Readable | None = None,
    mask: Readable | None = None,
    *,
    untagged: Untagged | None = None,
) -> Frame:
    """Reads a photo with its depth map and mask, and turns them all upright.

    Each may be a path, a `File`, a Pillow image or an array, and is turned by its own EXIF tag.

    Args:
        photo: The photo.
        depth: Its depth map, if it has one.
        mask: Its mask, if it has one.
        untagged: Whether a depth map or mask without an EXIF tag matches the photo's `stored`
            pixels or the `upright` photo. It is needed only if the photo has a tag and their shapes
            do not settle the question.

    Returns:
        The scene, with each part at its own size.

    Raises:
        InputError: If a part cannot be read or aligned. One error lists every such part.
    """
    pictures: dict[str, Picture] = {}
    problems = []
    for role, source in {"photo": photo, "depth": depth, "mask": mask}.items():
        if source is None:
            continue
        try:
            picture = _read(role, source)
            if role != "photo" and "photo" in pictures:
                picture = _align(picture, pictures["photo"], _name(role, source), untagged)
            pictures[role] = picture
        except InputError as error:
            problems += error.problems
    refuse(problems)
    parts = {role: picture.pixels for role, picture in pictures.items()}
    return Frame(
        to_rgb(parts["photo"]),
        parts.get("depth"),
        parts.get("mask"),
        {role: picture.encoding for role, picture in pictures.items()},
        pictures["photo"].jpeg,
        alpha=parts["photo"][..., 3].copy() if parts["photo"].shape[2] == 4 else None,
        profile=pictures["photo"].profile,
    )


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
    (height, width), (rows, columns) = pixels.shape, photo.pixels.shape[:2]
    sizes = f"{name} is {width}x{height} and its photo {columns}x{rows}"
    if _is_turned(pixels.shape, photo.pixels.shape):
        raise InputError(f"{sizes}: it is turned by 90 degrees. Rotate it to match the photo.")
    if abs(width * rows / (height * columns) - 1) > max(_SAME_SHAPE, 1 / min(height, width)):
        say_once(
            ("aspect ratio", pixels.dtype == bool),  # Once for depth, and once for masks.
            f"{sizes}, which is another aspect ratio. It is stretched over the photo, as is any "
            "like it. If it shows another view, align it first.",
        )
    return dataclasses.replace(part, pixels=pixels)
