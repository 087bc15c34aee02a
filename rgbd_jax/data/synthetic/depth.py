"""Made-up depth maps, which teach a network when to trust depth.

Depth that is drawn from a mask gets distractors and a sensor's faults, and often has little or no
step at the object. A network therefore cannot score well by copying it.
"""

import cv2
import numpy as np
from jaxtyping import Float32, UInt8

from rgbd_jax.data.synthetic.scenes import blob, noise
from rgbd_jax.images.pixels import resize

Map = Float32[np.ndarray, "s s"]
Rng = np.random.Generator


def random_shape(rng: Rng, size: int, radius: float, margin: float) -> Map:
    """Returns a blob, a box, an ellipse or a polygon, as 0 and 1."""
    if (kind := rng.integers(4)) == 0:
        return blob(rng, size, radius, margin).astype(np.float32)
    centre, half = rng.uniform(margin, 1 - margin, 2), radius * rng.uniform(0.5, 1.4, 2)
    corners = (4, 32, rng.integers(3, 8))[kind - 1]
    angles = 2 * np.pi * (np.arange(corners) + 0.5) / corners
    turn = np.exp(1j * rng.choice((0, rng.uniform(0, 7))))
    outline = (half[0] * np.cos(angles) + 1j * half[1] * np.sin(angles)) * turn
    points = np.rint((centre + np.c_[outline.real, outline.imag]) * size).astype(np.int32)
    return cv2.fillPoly(np.zeros((size, size), np.float32), [points], 1)


def _relief(rng: Rng, size: int, low: int, high: int) -> Map:
    return noise(rng, size, int(rng.integers(low, high)), 1)[..., 0].astype(np.float32)


def _room(rng: Rng, size: int) -> Map:
    """Returns the depth of a wall, perhaps with a floor and a side wall, with near = high."""
    rows = np.linspace(0, 1, size, dtype=np.float32)[:, None]
    room = rng.uniform(0, 0.6) * rows + rng.uniform(-0.3, 0.3) * rows.T
    floor = rows - rng.uniform(0.2, 1.1) + rng.uniform(-0.2, 0.2) * rows.T
    side = np.abs(rows.T - rng.integers(2)) - rng.uniform(0.6, 1.6)
    room = room + rng.uniform(0, 1.5) * floor.clip(0) + rng.uniform(0, 1.5) * side.clip(0)
    return rng.choice((1, 1, 1, 0.1)) * room + rng.uniform(0, 0.08) * _relief(rng, size, 3, 9)


def draw_depth(rng: Rng, rgb: UInt8[np.ndarray, "s s 3"], mask: Map, *, plain: bool) -> Map:
    """Returns depth in [0, 1] for a photo and mask. With `plain`, the object stands out most."""
    size = len(mask)
    depth, step = _room(rng, size).astype(np.float32), rng.uniform(0.25 if plain else -0.1, 1)
    if not plain and rng.random() < 0.7:  # Steps along the photo's other edges.
        tone = cv2.medianBlur(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), 5)
        depth += rng.uniform(-0.3, 0.3) * cv2.blur(
            (tone > rng.uniform(50, 200)).astype("f"), (3, 3)
        )
    for _ in range(rng.integers(4)):
        height = step * rng.uniform(0, 0.35) if plain else rng.uniform(-0.2, 0.8)
        depth += height * random_shape(rng, size, rng.uniform(0.04, 0.25), 0)

    if mask.any():
        shape = mask
        if not plain:  # Sensors fatten, thin and displace outlines.
            wobble = rng.uniform(0, 0.4) * _relief(rng, size, 6, 30) + rng.uniform(0.3, 0.6)
            soft = cv2.GaussianBlur(mask, (0, 0), rng.uniform(0.3, 2.5))
            shape = np.roll(
                np.float32(soft > wobble.clip(0.05, 0.95)), rng.integers(-1, 2, 2), (0, 1)
            )
        row = np.flatnonzero(mask.any(1))[-1]
        level = np.average(depth[row], weights=mask[row])  # It stands on the floor here.
        if plain or rng.random() < 0.6:
            level = max(level, np.average(depth, weights=mask) + step)
        surface = level + rng.uniform(0, 0.1 if plain else 0.2) * _relief(rng, size, 3, 12)
        depth = depth + shape * (surface - depth)
        if not plain and rng.random() < 0.3:  # Something else is nearer still.
            thing = random_shape(rng, size, rng.uniform(0.1, 0.3), 0) * (1 - mask)
            depth = depth + thing * (level + rng.uniform(-0.1, 0.4) - depth)
    return _through_sensor(rng, depth.astype(np.float32))


def _through_sensor(rng: Rng, depth: Map) -> Map:
    size = len(depth)
    if rng.random() < 0.4:
        depth = resize(resize(depth, (int(size * rng.uniform(0.25, 0.8)),) * 2), depth.shape)
    if rng.random() < 0.2:  # Filled holes.
        holes = _relief(rng, size, 8, 40) > rng.uniform(0.5, 0.8)
        depth = np.where(holes, np.roll(depth, rng.integers(-6, 7, 2), (0, 1)), depth)
    depth = depth + rng.choice((0, 0.003, 0.015)) * rng.standard_normal(depth.shape, np.float32)
    depth = _stretch(depth) ** rng.uniform(0.6, 1.6)
    levels = rng.choice((24, 255, 255, 4096))
    return (np.rint(depth * levels) / levels).astype(np.float32)


def _stretch(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / max(np.ptp(values), 1e-6)


def draw_noise(rng: Rng, size: int) -> Map:
    """Returns random depth in [0, 1] that shows no object."""
    values = _relief(rng, size, 3, 40) if rng.random() < 0.5 else _relief(rng, size, size, 2 * size)
    return 0.5 + rng.choice((1, rng.uniform(0.2, 1))).astype(np.float32) * (_stretch(values) - 0.5)


def draw_rivals(rng: Rng, near: Map, far: Map) -> Map:
    """Returns depth in [0, 1] in which the objects of `far` stand well behind those of `near`."""
    size = len(near)
    depth, step = _room(rng, size), rng.uniform(0.4, 1.2)
    for _ in range(rng.integers(3)):
        depth = depth + step * rng.uniform(0, 0.4) * random_shape(
            rng, size, rng.uniform(0.04, 0.25), 0
        )
    behind = np.average(depth, weights=far + 1e-6) + step * rng.uniform(0, 0.7)
    front = max(
        behind + step * rng.uniform(0.25, 0.8), np.average(depth, weights=near + 1e-6) + 0.1
    )
    for shape, level in ((far, behind), (near, front)):
        soft = cv2.GaussianBlur(shape, (0, 0), rng.uniform(0.3, 2))
        outline = soft > rng.uniform(0.3, 0.55) + rng.uniform(0, 0.25) * _relief(rng, size, 6, 30)
        depth = np.where(
            outline, level + step * rng.uniform(0, 0.08) * _relief(rng, size, 3, 12), depth
        )
    return _through_sensor(rng, depth.astype(np.float32))
