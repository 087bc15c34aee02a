"""The primitive steps of `images.depth_steps` in static shapes, so that ONNX can hold them.

`ranked` and `across_rows` give exactly what NumPy's do. `nearest` may choose another of two
readings that are about as near, and `open_holes` follows a hole round a limited number of bends.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from rgbd_jax.images.depth_steps import Steps
from rgbd_jax.images.holes import CLIPPED_SHARE

_NONE = 1e15  # Above any reading or position, and finite even when it is squared.
# A sweep follows a hole along its rows and then along its columns.
_SWEEPS_FROM_EDGE = 2  # To the wide part of a sky.
_SWEEPS_FROM_SKY = 4  # Into its narrow parts, such as a shadow along a curved outline.


def _ranked(
    values: Float[Array, "h w"], kept: Bool[Array, "h w"], rank: Float[Array, ""] | int
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    most = rank if isinstance(rank, int) else max(int(CLIPPED_SHARE * values.size), 1)
    signed = jnp.where(kept, jnp.stack([-values, values]), -_NONE).reshape(2, -1)
    largest, _ = jax.lax.top_k(signed, most + 1)
    chosen = (jnp.arange(most + 1, dtype=jnp.float32) == rank) & (largest > -_NONE)
    ends = jnp.where(chosen, largest, 0).sum(1)
    return -ends[0], ends[1]


def _framed(values: Float[Array, "h w"], fill: float, by: int = 1) -> Float[Array, "h wider"]:
    """Adds `by` columns of `fill` on either side. The exporter fails on `pad` in a batch."""
    margin = jnp.full((values.shape[0], by), fill, jnp.float32)
    return jnp.concatenate([margin, values, margin], axis=1)


def _ends(holes: Bool[Array, "h w"]) -> tuple[Int[Array, "h w"], Int[Array, "h w"]]:
    """Finds the last reading at or before each pixel of a row, and the first at or after it.

    The columns are those of a `_framed` map, so the frame stands in where there is no reading.
    """
    read = _framed(1 - holes.astype(jnp.float32), 1)
    width = read.shape[1]
    _, readings_first = jax.lax.top_k(read * np.arange(width, 0, -1, dtype=np.float32), width)
    passed = jnp.cumsum(read, axis=1)
    before, after = (
        _at(readings_first, rank[:, 1:-1].astype(jnp.int32)) for rank in (passed - 1, passed - read)
    )
    return before, after


def _at(framed: Shaped[Array, "h wider"], columns: Int[Array, "h w"]) -> Shaped[Array, "h w"]:
    return jnp.take_along_axis(
        framed, columns, 1, mode="promise_in_bounds", wrap_negative_indices=False
    )


def _across_rows(
    depth: Float[Array, "h w"], holes: Bool[Array, "h w"]
) -> tuple[Float[Array, "h w"], Float[Array, "h w"]]:
    (before, after), framed = _ends(holes), _framed(depth, _NONE)
    filled = jnp.minimum(_at(framed, before), _at(framed, after))
    return filled, jnp.where(filled < _NONE, (after - before - 1).astype(jnp.float32), _NONE)


def _nearest(values: Float[Array, "h w"], holes: Bool[Array, "h w"]) -> Float[Array, "h w"]:
    """Finds the nearest reading in each column, and passes it along the rows in shrinking jumps."""
    height, width = values.shape
    rows, columns = np.ogrid[:height, :width]

    def nearest_of(offers: list[Float[Array, "h w"]]) -> Float[Array, "h w"]:
        """Chooses among readings, which are numbered row by row."""
        numbers = jnp.stack(offers)
        row = jnp.floor((numbers + 0.5) / width)
        distances = jnp.square(row - rows) + jnp.square(numbers - width * row - columns)
        return jnp.where(distances == distances.min(0), numbers, 0).max(0)

    ends = [end.T.astype(jnp.float32) - 1 for end in _ends(holes.T)]
    best = nearest_of(
        [jnp.where((row < 0) | (row >= height), _NONE, width * row + columns) for row in ends]
    )
    for power in reversed(range(math.ceil(math.log(width, 4)))):
        jump = 4**power
        framed = _framed(best, _NONE, 3 * jump)
        best = nearest_of([framed[:, step * jump : step * jump + width] for step in range(7)])
    numbers = jnp.minimum(best, values.size - 1).astype(jnp.int32)
    return _at(values.reshape(1, -1), numbers.reshape(1, -1)).reshape(values.shape)


def _window_sums(mask: Bool[Array, "h w"], side: int) -> Float[Array, "h w"]:
    def windows(length: int) -> Float[np.ndarray, "length length"]:
        distances = np.abs(np.arange(length)[:, None] - np.arange(length))
        return (distances <= side // 2).astype(np.float32)

    return windows(mask.shape[0]) @ mask.astype(jnp.float32) @ windows(mask.shape[1])


def _open_holes(holes: Bool[Array, "h w"], side: int) -> Bool[Array, "h w"]:
    def spread(seeds: Bool[Array, "h w"], sweeps: int) -> Bool[Array, "h w"]:
        for mask, (before, after) in runs * sweeps:
            passed = jnp.cumsum(_framed(seeds.astype(jnp.float32), 0), axis=1)
            seeds = (mask & (_at(passed, after) > _at(passed, before))).T
        return seeds

    height, width = holes.shape
    runs = [(mask, _ends(mask)) for mask in (holes, holes.T)]
    wide = _window_sums(holes, side) > side**2 - 0.5
    edge = np.pad(np.zeros((height - 2, width - 2), bool), 1, constant_values=True)
    return spread(wide & spread(holes & edge, _SWEEPS_FROM_EDGE), _SWEEPS_FROM_SKY)


GRAPH = Steps(
    xp=jnp,
    ranked=_ranked,
    across_rows=_across_rows,
    nearest=_nearest,
    open_holes=_open_holes,
    window_sums=_window_sums,
)
