"""Turning a sensor's or a file's depth into the library's: float32 in [0, 1], near = high."""

import numpy as np
from jaxtyping import Float32, Shaped

from rgbd_jax.errors import InputError, about
from rgbd_jax.images.depth_steps import NUMPY, AnyArray, Steps
from rgbd_jax.images.holes import Near, clipped_range, fill_holes, find_holes
from rgbd_jax.images.pictures import Picture, in_memory
from rgbd_jax.images.pixels import is_coloured, resize

_THINNED = 1000  # The least side that a depth map is thinned to.


def as_near(value: object) -> Near | None:
    """Returns a polarity from text or from bytes, as TFDS gives it. Empty text means unknown."""
    value = np.asarray(value).tolist()
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    if value not in ("dark", "bright", "", None):
        raise InputError(f"near must be 'dark' or 'bright'; got {value!r}.")
    return "dark" if value == "dark" else "bright" if value else None


def to_depth(picture: Picture) -> Shaped[np.ndarray, "h w"]:
    """Returns raw depth as one channel, or raises InputError for a colourised picture.

    Masked and transparent pixels become 0. In 8 bits that is a value, so there the others go up by
    1, in 16 bits.
    """
    pixels = np.ma.getdata(picture.pixels)
    depth = pixels[..., 0]
    if pixels.shape[2] >= 3:
        used = [channel for channel in range(3) if pixels[..., channel].any()]
        if len(used) > 1 and is_coloured(pixels):
            raise InputError(
                "is a colourised picture, not depth values. Export the raw depth, for example as "
                "a 16-bit PNG."
            )
        depth = pixels[..., used[0] if len(used) == 1 else 1]
    missing = np.ma.getmaskarray(picture.pixels)[..., 0]
    if pixels.shape[2] in (2, 4) and pixels[..., -1].any():
        missing = missing | (pixels[..., -1] == 0)
    if not missing.any():
        return depth
    return np.where(missing, 0, depth + np.uint16(1) if depth.dtype.itemsize == 1 else depth)


def normalise_depth(
    raw: Shaped[np.ndarray, "h w ..."], near: Near | None = None
) -> Float32[np.ndarray, "h w"]:
    """Scales raw depth to [0, 1] and fills its holes.

    The range leaves out the nearest and farthest 0.2% of the readings, and at least one of each,
    so that outliers cannot set it. Flat depth, and depth that is all holes, becomes 0.5.

    Args:
        raw: Depth or disparity in any unit. It may be a masked array or a Pillow image.
        near: Whether near things are `dark` (low values, as from a depth camera) or `bright` in
            `raw`. The result then has near = high, and holes are filled from their far side.
            None keeps the direction of `raw`, and fills holes from the nearest reading.

    Returns:
        The depth, at the size of `raw`.
    """
    near = as_near(near)
    with about("depth"):
        raw = to_depth(in_memory(raw))
    return normalise_with(NUMPY, raw, near)


def normalise_with(
    steps: Steps, raw: Shaped[AnyArray, "h w"], near: Near | None
) -> Float32[AnyArray, "h w"]:
    """Does the arithmetic of `normalise_depth`, for prediction, training and ONNX alike.

    Args:
        steps: The array library that `raw` belongs to.
        raw: One channel of depth or disparity.
        near: As for `normalise_depth`.

    Returns:
        The depth in [0, 1], without holes.
    """
    xp = steps.xp
    holes = find_holes(raw, near, steps)
    values = xp.where(holes, 0, raw).astype(np.float32) * (-1 if near == "dark" else 1)
    low, high = clipped_range(values, ~holes, steps)
    flat = low == high
    depth = (xp.clip(values, low, high) - low) / xp.where(flat, 1, high - low)
    depth = fill_holes(depth, holes & ~flat, near, steps)
    return depth if steps.can_skip(flat) else xp.where(flat, 0.5, depth)


def resized_depth(
    raw: Shaped[np.ndarray, "h w"], near: Near | None, shape: tuple[int, ...]
) -> Float32[np.ndarray, "height width"]:
    """Normalises and resizes. A huge map is first thinned, to 4x4 or more for each new pixel."""
    rows, columns = (max(raw.shape[axis] // max(4 * shape[axis], _THINNED), 1) for axis in (0, 1))
    return resize(normalise_depth(raw[rows // 2 :: rows, columns // 2 :: columns], near), shape)
