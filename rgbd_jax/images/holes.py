"""The rules that find the pixels of a depth map that have no reading, and that fill them.

They run on NumPy arrays and in an exported graph alike, so no shape here depends on a value.
"""

from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float32, Shaped

from rgbd_jax.images.depth_steps import NUMPY, AnyArray, Steps

Near = Literal["dark", "bright"]

CLIPPED_SHARE = 0.002  # Of the readings, at each end of the range.
_INFINITE = 1e9  # Renderers write 1e10 or the largest float where a ray meets nothing.
_CLOSE = 1e-3  # Values this close to the highest count as one with it, as 65504 does with 65535.
_OPEN = 0.06  # The radius of a circle, as a share of the shorter side, that only a sky can hold.


def find_holes(
    raw: Shaped[AnyArray, "h w"], near: Near | None = None, steps: Steps = NUMPY
) -> Bool[AnyArray, "h w"]:
    """Marks the pixels without a reading: 0, NaN, infinity and codes. 8-bit depth has none.

    Args:
        raw: Depth or disparity in any unit.
        near: Whether near things are `dark` or `bright` in `raw`, if that is known.
        steps: The array library that `raw` belongs to.

    Returns:
        A mask that is true where there is no reading.
    """
    xp = steps.xp
    if raw.dtype.itemsize == 1:
        return xp.zeros(raw.shape, bool)
    read = raw != 0
    if raw.dtype.kind == "f":
        read &= xp.abs(raw) < np.float32(_INFINITE)
    for _ in range(2):  # A frame may have two codes at one end, such as -1 and -9999.
        codes = _find_codes(raw, read, near, steps)
        if steps.can_skip(codes):
            break
        read &= ~codes
    return ~read


def _find_codes(
    raw: Shaped[AnyArray, "h w"], read: Bool[AnyArray, "h w"], near: Near | None, steps: Steps
) -> Bool[AnyArray, "h w"]:
    """Marks the highest and the lowest of the readings, each if it is a code."""
    xp = steps.xp
    bottom, top = (end.astype(float) for end in steps.ranked(raw, read, 0))
    at_top = read & (raw >= top - _CLOSE * abs(top))
    count = xp.count_nonzero(at_top)
    stray = (top == 65535) & (count <= max(CLIPPED_SHARE * raw.size, 1))
    # In most frames nothing is negative, and too few pixels are at the top to set the range.
    suspect = (bottom < 0) | (count > CLIPPED_SHARE * xp.count_nonzero(read))
    if steps.can_skip(suspect):
        return at_top & (raw == top) if stray else stray
    inner = read & ~at_top & (raw > xp.minimum(bottom, 0))
    low, high = (end.astype(float) for end in clipped_range(raw, inner, steps))
    above = at_top & (stray & (raw == top) | suspect & _is_top_code(top, low, high, near))
    return above | (raw == bottom) & _is_bottom_code(bottom, low, high)


def _is_top_code(top: Any, low: Any, high: Any, near: Near | None) -> Any:
    """Tells whether the highest value is a code, given the range of the other readings.

    It could also be the nearest object of a map that was stretched to fill its type. The rest of
    such a map reaches down towards 0, which a sensor's readings do not.
    """
    far_above = top > (16 if near == "bright" else 10) * high
    apart = (top > 100 * abs(high)) & (top > -100 * low) | far_above & (low > 0.1 * high)
    maximum = (top == 32767) | (top == 65504) | (top == 65535)  # Of int16, float16 and uint16.
    if near == "dark":  # It would be the farthest value, and holes are filled as far anyway.
        apart |= far_above & (low > 0) | maximum & (top > 2 * high)
    elif near is None:
        apart |= maximum & (top > 4 * high) & (low > 0.03 * high)
    return (high > low) & apart


def _is_bottom_code(bottom: Any, low: Any, high: Any) -> Any:
    """Tells whether the lowest value is a code: negative, and alone in that or far beyond."""
    beyond = (bottom < 100 * low) & ((bottom < -100 * high) | (low == -1))
    return (high > low) & (bottom < 0) & ((low > 0) | beyond)


def clipped_range(
    values: Shaped[AnyArray, "h w"], kept: Bool[AnyArray, "h w"], steps: Steps
) -> tuple[Any, Any]:
    """Finds the range of some values, without CLIPPED_SHARE and at least one at each end.

    Args:
        values: A depth map.
        kept: The pixels that count.
        steps: The array library that both belong to.

    Returns:
        The low and the high end, or two zeros if no pixel is kept.
    """
    xp = steps.xp
    count = xp.count_nonzero(kept)
    clipped = xp.minimum(xp.maximum(CLIPPED_SHARE * count, 1), (count - 1) / 2)
    return steps.ranked(values, kept, xp.floor(clipped))


def fill_holes(
    depth: Float32[AnyArray, "h w"], holes: Bool[AnyArray, "h w"], near: Near | None, steps: Steps
) -> Float32[AnyArray, "h w"]:
    """Fills holes from their far side if the polarity is known, and else from the nearest reading.

    From the far side, no object grows into a hole. A pixel takes the farther of the two readings
    across its hole, along its row or its column, whichever is shorter. A wide hole that is open to
    the frame's edge is a sky, and takes 0: all of it in a disparity map, and its wide part in a
    camera's depth.

    Args:
        depth: Values in [0, 1], with near = high if `near` is given.
        holes: The pixels to fill.
        near: The polarity of the raw depth, or None if it is not known.
        steps: The array library that the arrays belong to.

    Returns:
        The depth with a value in every pixel.
    """
    xp = steps.xp
    if steps.can_skip(holes):
        return depth
    if near is None:
        return steps.nearest(depth, holes)
    by_row, widths = steps.across_rows(depth, holes)
    by_column, heights = steps.across_rows(depth.T, holes.T)
    filled = xp.where(widths <= heights.T, by_row, by_column.T)
    cornered = filled > 1  # These have no reading in their row, nor in their column.
    if not steps.can_skip(cornered):
        filled = steps.nearest(filled, cornered)
    side = 2 * max(round(_OPEN * min(holes.shape)), 2) + 1
    sky = steps.open_holes(holes, side)
    if steps.can_skip(sky):
        return filled
    if near == "dark":  # A camera's blank margin and its shadows often join such a hole.
        sky &= steps.window_sums(steps.window_sums(holes, side) > side**2 - 0.5, side) > 0.5
    return xp.where(sky, 0, filled)
