"""Showing a long photo to a net in overlapping views, since a square would squash its objects."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float32

from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize

LONG = 3  # The aspect ratio above which a photo gets views.
_VIEW = 2  # The aspect ratio of a view.
_MOST_VIEWS = 15

Logits = Float32[np.ndarray, "_ _"]


def views_of(frame: Frame) -> list[Frame]:
    """Returns the whole frame and, if it is long, views along it that overlap by half."""
    axis, halves = _division(frame.rgb.shape)

    def cut(picture: np.ndarray, index: int) -> np.ndarray:
        length = picture.shape[axis]
        start, stop = index * length // halves, -(-(index + 2) * length // halves)
        return np.ascontiguousarray(picture[start:stop] if axis == 0 else picture[:, start:stop])

    return [frame] + [
        Frame(cut(frame.rgb, index), None if frame.depth is None else cut(frame.depth, index))
        for index in range(halves - 1)
    ]


def join_views(logits: Sequence[Logits], shape: tuple[int, ...]) -> Logits:
    """Joins the logits of `views_of` a photo of this shape.

    Neighbouring views fade into each other. The whole adds what is too long for any of them.
    """
    if len(logits) == 1:
        return logits[0]
    axis, halves = _division(shape)
    whole, *views = (each.T if axis == 0 else each for each in logits)
    half = whole.shape[1] // 2
    first, second = [view[:, :half] for view in views], [view[:, -half:] for view in views]
    fade = np.linspace(0, 1, half, dtype=np.float32)
    middle = [a + fade * (b - a) for a, b in zip(second, first[1:], strict=False)]
    joined = np.hstack([first[0], *middle, second[-1]])
    whole = resize(np.ascontiguousarray(whole), (len(whole), halves * half))
    _, parts, boxes, _ = cv2.connectedComponentsWithStats((whole > 0).view(np.uint8))
    too_long = (boxes[:, cv2.CC_STAT_WIDTH] > 2 * half)[parts] & (parts > 0)
    joined = np.where(too_long, np.maximum(joined, whole), joined)
    return np.ascontiguousarray(joined.T if axis == 0 else joined)


def _division(shape: tuple[int, ...]) -> tuple[int, int]:
    """Returns the long axis, and the number of half views along it."""
    axis = int(shape[1] > shape[0])
    ratio = shape[axis] / shape[1 - axis]
    return axis, min(math.ceil(2 * ratio / _VIEW), _MOST_VIEWS + 1) if ratio > LONG else 0
