"""The primitive steps that the rules for depth are built from, and their NumPy versions.

The rules in `depth` and `holes` are written once, for any array library. These steps select
pixels or call OpenCV, which a graph of static shapes cannot do, so a graph brings its own.
"""

import dataclasses
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeAlias

import cv2
import numpy as np
from jaxtyping import Bool, Float32, Int, Shaped

AnyArray: TypeAlias = Any  # Of NumPy or of JAX, which this package does not import.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Steps:
    """An array library, with its versions of the functions that have these names below.

    Attributes:
        xp: The library's namespace, such as `numpy` or `jax.numpy`.
    """

    xp: ModuleType
    ranked: Callable[[AnyArray, AnyArray, Any], tuple[Any, Any]]
    across_rows: Callable[[AnyArray, AnyArray], tuple[AnyArray, AnyArray]]
    nearest: Callable[[AnyArray, AnyArray], AnyArray]
    open_holes: Callable[[AnyArray, int], AnyArray]
    window_sums: Callable[[AnyArray, int], AnyArray]

    def can_skip(self, needed: Any) -> bool:
        """Tells whether no element of `needed` is true. A graph cannot know, and skips nothing."""
        return self.xp is np and not np.any(needed)


def _ranked(
    values: Shaped[np.ndarray, "h w"], kept: Bool[np.ndarray, "h w"], rank: Any
) -> tuple[Any, Any]:
    """Returns the least and the most of the kept values after `rank` at each end, or else zeros."""
    readings = values[kept]
    if not readings.size:
        return values.dtype.type(0), values.dtype.type(0)
    if not rank:
        return readings.min(), readings.max()
    readings.sort()
    return readings[int(rank)], readings[-1 - int(rank)]


def _across_rows(
    depth: Float32[np.ndarray, "h w"], holes: Bool[np.ndarray, "h w"]
) -> tuple[Float32[np.ndarray, "h w"], Int[np.ndarray, "h w"]]:
    """Fills each run of holes in a row from its lower end, and also returns the runs' lengths.

    A row without any reading gets infinity, and a length above all others.
    """
    holes = np.ascontiguousarray(holes)
    filled, lengths = np.array(depth, order="C"), np.zeros(holes.shape, np.int32)
    width = holes.shape[1]
    rows, edges = np.divmod(np.flatnonzero(np.diff(holes, prepend=False, append=False)), width + 1)
    rows, starts, stops = rows[::2], edges[::2], edges[1::2]
    left = np.where(starts > 0, depth[rows, starts - 1], np.inf)
    right = np.where(stops < width, depth[rows, stops % width], np.inf)
    runs = stops - starts
    filled[holes] = np.minimum(left, right).repeat(runs)
    lengths[holes] = np.where(runs == width, holes.size + 1, runs).repeat(runs)
    return filled, lengths


def _nearest(
    values: Float32[np.ndarray, "h w"], holes: Bool[np.ndarray, "h w"]
) -> Float32[np.ndarray, "h w"]:
    """Gives each pixel of a hole the nearest reading."""
    # OpenCV numbers the valid pixels from 1 in row order, and gives each pixel its nearest.
    _, nearest = cv2.distanceTransformWithLabels(
        np.ascontiguousarray(holes).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return values[~holes][nearest - 1]


def _open_holes(holes: Bool[np.ndarray, "h w"], side: int) -> Bool[np.ndarray, "h w"]:
    """Marks the holes that reach the frame's edge and hold a square with this odd `side`."""
    pixels = np.ascontiguousarray(holes).view(np.uint8)
    wide = cv2.erode(pixels, np.ones((side, side), np.uint8), borderValue=0).view(bool)
    if not wide.any():
        return wide
    count, parts = cv2.connectedComponents(pixels, connectivity=4)
    edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
    is_open = np.zeros(count, bool)
    is_open[np.intersect1d(parts[wide], edge)] = True
    return is_open[parts.astype(np.intp)]


def _window_sums(mask: Bool[np.ndarray, "h w"], side: int) -> Float32[np.ndarray, "h w"]:
    """Counts the true pixels in the square with this odd `side` around each pixel."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    return cv2.boxFilter(
        pixels, cv2.CV_32F, (side, side), normalize=False, borderType=cv2.BORDER_CONSTANT
    )


NUMPY = Steps(
    xp=np,
    ranked=_ranked,
    across_rows=_across_rows,
    nearest=_nearest,
    open_holes=_open_holes,
    window_sums=_window_sums,
)
