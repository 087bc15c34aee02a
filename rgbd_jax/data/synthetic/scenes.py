"""Generated RGB-D scenes for the demo: a near object on a cluttered wall.

In a quarter of them the object has the wall's colours, so that only depth shows it. In another
quarter the depth is noise, so that only colour does.
"""

import functools

import cv2
import numpy as np
from jaxtyping import Bool, Float

from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize, to_uint8

KINDS = ("plain", "colour-fails", "depth-fails", "cluttered")
COUNTS = {"train": 400, "test": 48}
SIZE = 128


def generate_scene(seed: int, kind: str = "plain", size: int = SIZE) -> Frame:
    """Generates a scene with one object in front of a wall.

    Args:
        seed: The seed that determines the scene.
        kind: `plain`; `cluttered`, with more things on the wall; `colour-fails`, where only depth
            shows the object; or `depth-fails`, where only colour does.
        size: The side of the square pictures, in pixels.

    Returns:
        The photo, depth and mask. The depth is 16-bit, in millimetres, with a few holes.
    """
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {KINDS}; got {kind!r}.")
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((size, size)) / size
    wall = rng.uniform(0.3, 0.6) + rng.uniform(-0.06, 0.06, 3)
    rgb = wall + 0.12 * noise(rng, size, 5, 3) + 0.08 * noise(rng, size, 24, 1)
    depth = 3500 - rng.uniform(300, 1200) * rows + rng.uniform(-400, 400) * columns
    for _ in range(6 if kind == "cluttered" else 2):  # Dull things that stay close to the wall.
        clutter = blob(rng, size, rng.uniform(0.05, 0.14), margin=0)
        rgb[clutter] += rng.uniform(-0.15, 0.15) + rng.uniform(-0.04, 0.04, 3)
        depth[clutter] -= rng.uniform(50, 300)

    mask = blob(rng, size, rng.uniform(0.14, 0.27), margin=0.28)
    if kind != "colour-fails":
        paint = rng.permutation([rng.uniform(0.8, 1), rng.uniform(0, 0.2), rng.uniform(0, 1)])
        rgb[mask] = (paint + 0.1 * noise(rng, size, 12, 3))[mask]
    if kind == "depth-fails":
        depth += 600 * noise(rng, size, 6, 1)[..., 0]
    else:
        depth[mask] = (rng.uniform(900, 1500) + 100 * noise(rng, size, 4, 1)[..., 0])[mask]
    depth += rng.normal(0, 12, depth.shape)
    depth[noise(rng, size, 32, 1)[..., 0] > 0.85] = 0
    rgb += rng.normal(0, 0.01, rgb.shape)
    return Frame(to_uint8(rgb.clip(0, 1)), depth.astype(np.uint16), mask)


def scene_splits() -> list[Split]:
    """Returns the demo's training and test scenes, which are the same on every call."""
    splits, seed = [], 0
    for part, count in COUNTS.items():
        samples = []
        for index in range(count):
            kind = KINDS[index % len(KINDS)]
            name = f"{part}_{index:03}_{kind}"
            read = functools.partial(generate_scene, seed := seed + 1, kind)
            samples.append(Sample(name, (f"generated scene {name}",), "generated", read, "dark"))
        splits.append(Split(f"scenes/{part}", part, samples))
    return splits


def noise(
    rng: np.random.Generator, size: int, cells: int, channels: int
) -> Float[np.ndarray, "s s c"]:
    """Returns smooth noise in [-1, 1], with `cells` independent values a side."""
    return np.atleast_3d(resize(rng.uniform(-1, 1, (cells, cells, channels)), (size, size)))


def blob(
    rng: np.random.Generator, size: int, radius: float, margin: float
) -> Bool[np.ndarray, "s s"]:
    """Returns the mask of a disc with a wavy outline.

    Its centre is at least `margin` from each edge. `radius` and `margin` are fractions of `size`.
    """
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    waves = [rng.uniform(0, 0.4 / k) * np.cos(k * angles + rng.uniform(0, 7)) for k in (2, 3, 4, 5)]
    reach = radius * (1 + np.sum(waves, 0))
    outline = rng.uniform(margin, 1 - margin, 2) + (reach * [np.cos(angles), np.sin(angles)]).T
    canvas = np.zeros((size, size), np.uint8)
    cv2.fillPoly(canvas, [np.rint(outline * size).astype(np.int32)], 1)
    return canvas.astype(bool)
