"""Turning the many encodings of masks and saliency maps into one. `docs/files.md` has the rules."""

import logging

import cv2
import numpy as np
from jaxtyping import Bool, Shaped, UInt

from rgbd_jax._util.notices import say_once
from rgbd_jax.errors import InputError
from rgbd_jax.images.pictures import Picture, Pixels
from rgbd_jax.images.pixels import is_coloured, to_uint8

THRESHOLD = 128  # The benchmarks' rule: foreground is brighter than this.
_FAINT = 16  # JPEG leaves levels up to this one in black.
_VOC_IGNORE = (224, 224, 192)
_MATPLOTLIB_ZERO = (68, 1, 84)  # The colour that `plt.imsave` gives a background.
_REACH = np.ones((5, 5), np.uint8)

Plane = Shaped[np.ndarray, "h w"]
Mask = Bool[np.ndarray, "h w"]


def to_map(picture: Picture) -> Plane:
    """Returns a saliency map as grey in its own type, or raises InputError if it is colourised."""
    pixels = _without_alpha(picture.shown())
    if is_coloured(pixels):
        raise InputError("is a colourised picture, not saliency values. Save it in grey.")
    return _brightest(pixels)


def to_mask(picture: Picture, name: str = "The mask") -> Mask:
    """Returns a mask's foreground, or raises InputError if that is unclear.

    The log says once how label maps were read, with the `name` of the first.
    """
    pixels = picture.shown()
    if (indices := picture.indices) is not None:
        if not pixels[..., :3].any() and pixels[..., 3:].all():  # The palette was left unset.
            return _from_levels(indices, name)
        if (
            indices.max() == 255
            and not (indices % 255).any()
            and not pixels[indices == 0, :3].any()
        ):
            return indices > 0  # Saved as 0 and 255, with a palette of classes.
        is_outline = (indices == 255) & (len(np.unique(indices)) < 256)  # Unlike a full palette's.
        kept = ~(_has_colour(pixels, _VOC_IGNORE) | is_outline)
        if pixels[..., 3:].all() and not _has_colour(pixels, (0, 0, 0), _MATPLOTLIB_ZERO).any():
            # Without black, the first entry is the background, as labelling tools write it.
            if not indices.all() and _border(indices > 0).mean() > 0.5:
                raise _unclear("has no black, and its palette's first colour is not on its border")
            return _labelled((indices > 0) & kept, name, "palette entry but the first")
        pixels = pixels * kept[..., None]
    pixels = _without_alpha(pixels)
    if not (is_coloured(pixels) or _is_tinted_black(pixels)):
        return _from_levels(_whole_numbers(_brightest(pixels)), name)
    pixels = to_uint8(pixels)
    levels = _brightest(pixels) * ~_has_colour(pixels, _MATPLOTLIB_ZERO, _VOC_IGNORE)
    if levels.min() > _FAINT or _border(_has_colour(pixels, (255, 255, 255))).mean() > 0.5:
        raise _unclear("has colours, and no black background")
    levels -= levels.min()  # Several colour maps start just above black.
    if _is_label_map(levels, levels.max() // 2):
        return _labelled(levels > 0, name, "colour but the background and VOC's 'ignore'")
    return levels > levels.max() // 2


def _is_tinted_black(pixels: Pixels) -> bool:
    """Tells whether a picture is all one colour that is nearly black, as an empty plot is."""
    first = pixels[0, 0]
    return bool(
        first.min() < first.max() <= _FAINT and first.dtype == np.uint8 and (pixels == first).all()
    )


def _border(plane: Plane) -> Shaped[np.ndarray, " n"]:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def _without_alpha(pixels: Pixels) -> Pixels:
    """Returns the channels that hold the picture: alpha if that varies, or else the others."""
    if pixels.shape[2] not in (2, 4):
        return pixels
    colours, alpha = pixels[..., :-1], pixels[..., -1]
    opaque, grey = alpha > alpha.max() / 2, _brightest(colours)
    if opaque.all():
        return colours
    visible = grey[opaque] if opaque.any() else grey
    black = np.mean(visible == 0)
    two_tone = 0 < black < 1 and black + np.mean(visible == visible.max()) > 0.9
    if not opaque.any():  # Some programs leave alpha at 0 throughout.
        return colours if two_tone else alpha[..., None]
    width, height = cv2.boundingRect(opaque.view(np.uint8))[2:]
    framed = visible.size > 0.95 * width * height
    if framed and (two_tone or 0.25 < black < 1):  # A mask on black, within a clear border.
        return colours * opaque[..., None]
    if (two_tone and black > 0.05) or (
        black == 1 and (_border(opaque).mean() > 0.5 or (framed and opaque.mean() > 0.5))
    ):
        raise _unclear("could show its object either in its colours or in its transparency")
    return alpha[..., None]


def _brightest(pixels: Pixels) -> Plane:
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def _has_colour(pixels: Pixels, *colours: tuple[int, int, int]) -> Mask:
    rgb = np.ascontiguousarray(pixels[..., :3])
    return np.any([cv2.inRange(rgb, np.array(c), np.array(c)) for c in colours], 0)


def _whole_numbers(plane: Plane) -> UInt[np.ndarray, "h w"]:
    """Returns levels in 8 bits if they fit, and else in 16. A negative one is a label to ignore."""
    if plane.dtype == np.uint8:
        return plane
    if not np.isfinite(plane).all():
        raise _unclear("has values that are not finite")
    if plane.dtype.kind in "bf" and plane.max() <= 1.5:
        return to_uint8(plane.clip(0, 1).astype(np.float32))
    whole = np.rint(plane.clip(0, 65535 - 1e-3)) if plane.dtype.kind == "f" else plane.clip(0)
    if whole.max() > 65535:  # Only labels are so large, and only their order matters.
        whole = np.searchsorted(np.union1d(whole, [0]), whole)
    return whole.astype(np.uint8 if whole.max() <= 255 else np.uint16)


def _from_levels(levels: UInt[np.ndarray, "h w"], name: str) -> Mask:
    white = np.iinfo(levels.dtype).max
    scale, peak = white // 255, int(levels.max())
    if not np.any((levels > 0) & (levels < peak)):
        return levels > 0
    bright = levels > THRESHOLD * scale
    dim = levels[(levels > 0) & ~bright]
    # A few stray faint pixels, or a background that is not quite black, are no labels.
    stray = levels.min() > 0 or dim.size < np.count_nonzero(bright) / 100
    if peak > THRESHOLD * scale and stray and dim.max(initial=0) <= _FAINT * scale:
        return bright
    objects = (levels > 0) & (levels < white)
    if peak == white and levels[objects].max() < white // 3:  # No soft edge skips so many levels.
        rim = cv2.dilate(objects.view(np.uint8), _REACH[:3, :3]).view(bool) & ~objects
        if np.mean(levels[rim] == white) > 0.5:
            return _labelled(objects, name, f"label but 0 and the 'ignore' outline of {white}")
        raise _unclear(f"has low labels and {white}, which may mean an object or 'ignore'")
    if not _is_label_map(levels, THRESHOLD * scale):
        if peak <= THRESHOLD * scale:
            raise _unclear(f"has soft edges and no level above {THRESHOLD * scale}")
        return bright
    if levels.min():
        raise _unclear("has several labels and no 0 for the background")
    return _labelled(levels > 0, name, "label but 0")


def _is_label_map(levels: UInt[np.ndarray, "h w"], threshold: int) -> bool:
    """Tells whether most levels are regions of their own, and not steps of a soft edge.

    Raises InputError if the edges are soft and `threshold` would lose such a region, unless the
    mask reaches white. A few of the benchmarks' masks are like that.
    """
    lowest, highest = cv2.erode(levels, _REACH), cv2.dilate(levels, _REACH)
    on_edge = (lowest < levels) & (levels < highest)
    white = np.iinfo(levels.dtype).max
    area, edge = (
        cv2.calcHist([levels], [0], where, [white + 1], [0, white + 1]).ravel()
        for where in (None, on_edge.view(np.uint8))
    )
    if 2 * np.count_nonzero((edge < area / 2)[1:white]) >= np.count_nonzero(area[1:white]):
        return True
    if area[white] and threshold == THRESHOLD * (white // 255):
        return False
    flat = np.bincount(levels[lowest == highest], minlength=white + 1)
    lost = np.flatnonzero(flat > levels.size / 500)
    if len(lost := lost[(lost > _FAINT * (white // 255)) & (lost <= threshold)]):
        raise _unclear(f"has soft edges and also a region of level {lost[0]}")
    return False


def _labelled(foreground: Mask, name: str, objects: str) -> Mask:
    message = f"{name} is read as a label map, as is any like it: every {objects} is foreground."
    say_once(objects, message, logging.INFO)
    return foreground


def _unclear(cause: str) -> InputError:
    return InputError(f"{cause}, so its foreground is unclear. Save that as 255 and the rest as 0.")
