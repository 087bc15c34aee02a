"""Superpixels with static shapes.

`labels` has a channel for each scale, and numbers the superpixels of all scales in one series
below `slots`. Slots that no pixel has are harmless.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Labels = Int[Array, "h w scales"]
Boxes = Float[Array, "n 4"]  # Top, left, bottom and right, as shares of the height and the width.


def average(image: Float[Array, "h w c"], labels: Labels, slots: int) -> Float[Array, "slots c"]:
    """Returns the mean of `image` over each superpixel."""
    counted = jnp.concatenate([image, jnp.ones_like(image[..., :1])], -1).astype(jnp.float32)
    sums = jnp.zeros((slots, counted.shape[-1])).at[labels].add(counted[:, :, None])
    return sums[:, :-1] / jnp.maximum(sums[:, -1:], 1)


def paint(values: Float[Array, "slots c"], labels: Labels) -> Float[Array, "h w c"]:
    """Gives each pixel the mean of its superpixels' values over the scales."""
    return values[labels].mean(2)


def windows(labels: Labels, slots: int) -> tuple[Boxes, Boxes]:
    """Returns each superpixel's box, and the box of it with the superpixels that touch it."""
    height, width, _ = labels.shape
    rows, columns = jnp.indices((height, width, 1))[:2]
    sides = [rows / height, columns / width, -(rows + 1) / height, -(columns + 1) / width]
    # With the far sides negated, a union of boxes is a minimum.
    least = jnp.ones((slots, 4)).at[labels].min
    own, padded = least(jnp.stack(sides, -1)), jnp.pad(labels, ((1, 1), (1, 1), (0, 0)), "edge")
    beside = (padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:])
    around = least(functools.reduce(jnp.minimum, (own[each] for each in (labels, *beside))))
    signs = jnp.array([1, 1, -1, -1])
    return own * signs, around * signs


def _sampling(
    x: Float[Array, "h w c"], boxes: Boxes, side: int, axis: int
) -> Float[Array, "n side length"]:
    """Returns the bilinear weights of the rows or columns of `x`, at each cell's centre."""
    start, stop, length = boxes[:, axis, None], boxes[:, axis + 2, None], x.shape[axis]
    shares = start + (stop - start) * (jnp.arange(side) + 0.5) / side
    places = jnp.clip(shares * length - 0.5, 0, length - 1)
    return jax.nn.relu(1 - jnp.abs(places[..., None] - jnp.arange(length))).astype(x.dtype)


def crop(x: Float[Array, "h w c"], boxes: Boxes, side: int) -> Float[Array, "n side side c"]:
    """Samples each box bilinearly, at the centres of a grid of `side` by `side` cells."""
    rows, columns = (_sampling(x, boxes, side, axis) for axis in (0, 1))
    return columns[:, None] @ jnp.tensordot(rows, x, 1)


def project_crops(
    x: Float[Array, "h w c"], boxes: Boxes, kernel: Float[Array, "side side c f"]
) -> Float[Array, "n f"]:
    """Returns `tensordot(crop(x, boxes, side), kernel, 3)`, in the kernel's precision.

    Both steps are linear, so with many boxes it is quicker to multiply first and sample after.
    """
    side = len(kernel)
    multiply = functools.partial(jnp.matmul, preferred_element_type=jnp.float32)
    if len(boxes) < 2 * x.shape[0] * x.shape[1] or x.shape[0] * x.shape[1] > x.shape[2] // 2:
        cells = crop(x, boxes, side).reshape(len(boxes), -1).astype(kernel.dtype)
        return multiply(cells, jax.lax.collapse(kernel, 0, 3))
    pixels = jax.lax.collapse(x, 0, 2).astype(kernel.dtype)
    table = multiply(jnp.tile(pixels, (side**2, 1, 1)), jax.lax.collapse(kernel, 0, 2))
    rows, columns = (_sampling(x, boxes, side, axis) for axis in (0, 1))
    weights = (rows[:, :, None, :, None] * columns[:, None, :, None, :]).reshape(len(boxes), -1)
    return multiply(
        weights.astype(kernel.dtype), jax.lax.collapse(table, 0, 2).astype(kernel.dtype)
    )
