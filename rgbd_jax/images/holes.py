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
    bottom, top = steps.ranked(raw, read, 0)
    at_top = raw == top
    count = xp.count_nonzero(at_top)
    top_is_code = (top.astype(float) == 65535) & (count <= max(CLIPPED_SHARE * raw.size, 1))
    # In most frames nothing is negative, and too few pixels are at the top to set the range.
    suspect = (bottom < 0) | (count > CLIPPED_SHARE * xp.count_nonzero(read))
    if not steps.can_skip(suspect):
        inner = read & (raw < top) & (raw > xp.minimum(bottom, 0))
        low, high = (end.astype(float) for end in clipped_range(raw, inner, steps))
        top_is_code |= suspect & _is_top_code(top.astype(float), low, high, near)
        read &= ~((raw == bottom) & _is_bottom_code(bottom.astype(float), low, high))
    return ~read if steps.can_skip(top_is_code) else ~read | at_top & top_is_code


def _is_top_code(top: Any, low: Any, high: Any, near: Near | None) -> Any:
    """Tells whether the highest value is a code, given the range of the other readings.

    Any value is one at a hundred times the rest. A type's maximum needs less of a gap, unless the
    rest reach down to 0, as in a map that was stretched to fill its type.
    """
    maximum = (top == 32767) | (top == 65504) | (top == 65535)  # Of int16, float16 and uint16.
    apart = (top > (16 if near == "bright" else 3) * high) & (low > 0.03 * high)
    if near == "dark":  # It would be the farthest value, and holes are filled as far anyway.
        apart = top > 2 * high
    return (high > low) & ((top > 100 * abs(high)) & (top > -100 * low) | maximum & apart)


def _is_bottom_code(bottom: Any, low: Any, high: Any) -> Any:
    """Tells whether the lowest value is a code: negative, and alone in that or far beyond."""
    return (high > low) & (bottom < 0) & ((low > 0) | (bottom < 100 * low) & (bottom < -100 * high))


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
    the frame's edge is a sky, and takes 0.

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
    sky = steps.open_holes(holes, 2 * max(round(_OPEN * min(holes.shape)), 2) + 1)
    return filled if steps.can_skip(sky) else xp.where(sky, 0, filled)
