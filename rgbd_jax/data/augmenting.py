"""Random changes to prepared examples."""

from collections.abc import Callable

import cv2
import numpy as np

from rgbd_jax.data.examples import Example
from rgbd_jax.data.synthetic.depth import draw_depth, draw_noise, draw_rivals, random_shape
from rgbd_jax.images.pixels import resize, to_uint8

# Its last argument draws another example.
Augment = Callable[[Example, np.random.Generator, Callable[[], Example]], Example]

_LUMA = np.array([0.299, 0.587, 0.114])  # The grey of a colour, by ITU-R BT.601.


def chain(*augments: Augment) -> Augment:
    """Returns an augmentation that applies some others in turn."""

    def augment(
        example: Example, rng: np.random.Generator, other: Callable[[], Example]
    ) -> Example:
        for each in augments:
            example = each(example, rng, other)
        return example

    return augment


def crops(least: float = 1, degrees: float = 0) -> Augment:
    """Returns an augmentation that turns a scene and enlarges a part of it, in one resampling.

    The photo, the depth and the mask move alike. Where a turn uncovers a corner, they are mirrored.

    Args:
        least: The least share of each side that is kept. The share is uniform from there to 1.
        degrees: The largest turn, either way.
    """

    def augment(example: Example, rng: np.random.Generator, _: object) -> Example:
        sides = np.array(example["rgb"].shape[1::-1])
        kept, angle = rng.uniform(least, 1, 2), np.radians(rng.uniform(-degrees, degrees))
        middle = (sides - 1) / 2
        centre = middle + rng.uniform(-0.5, 0.5, 2) * (1 - kept) * sides
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * kept
        matrix = np.column_stack([linear, centre - linear @ middle])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return example | {
            name: cv2.warpAffine(
                example[name], matrix, tuple(sides), flags=flags, borderMode=cv2.BORDER_REFLECT
            ).reshape(example[name].shape)
            for name in example.keys() & {"rgb", "depth", "mask"}
        }

    return augment


def colour_jitter(strength: float) -> Augment:
    """Returns an augmentation that scales a photo's brightness, contrast and saturation.

    Args:
        strength: Each of the three factors is uniform from 1 - strength to 1 + strength.
    """

    def augment(example: Example, rng: np.random.Generator, _: object) -> Example:
        brightness, contrast, saturation = rng.uniform(1 - strength, 1 + strength, 3)
        mean = _LUMA @ cv2.mean(example["rgb"])[:3]
        linear = contrast * (saturation * np.eye(3) + (1 - saturation) * _LUMA)
        matrix = brightness * np.column_stack([linear, np.full(3, (1 - contrast) * mean)])
        return example | {"rgb": cv2.transform(example["rgb"], matrix)}

    return augment


def flips(*, vertically: bool = False, invert_depth: bool = False) -> Augment:
    """Returns an augmentation that mirrors half of the scenes from left to right.

    Every array with three axes is mirrored, and the others stay as they are.

    Args:
        vertically: Whether to turn half of the scenes upside down as well.
        invert_depth: Whether to exchange near and far in half of them.
    """

    def augment(example: Example, rng: np.random.Generator, _: object) -> Example:
        rows, columns, direction = rng.integers(2, size=3)
        code = {(0, 1): 1, (1, 0): 0, (1, 1): -1}.get((rows * vertically, columns))
        if code is not None:
            example = {k: _flip(v, code) if v.ndim == 3 else v for k, v in example.items()}
        return {**example, "depth": 1 - example["depth"]} if invert_depth and direction else example

    return augment


def _flip(picture: np.ndarray, code: int) -> np.ndarray:
    if picture.shape[2] <= 4:  # NumPy is several times slower with few channels.
        return cv2.flip(picture, code).reshape(picture.shape)
    return np.flip(picture, (0, 1) if code < 0 else code)


def vary_depth(example: Example, rng: np.random.Generator, other: Callable[[], Example]) -> Example:
    """Gives an example sound depth, false depth or none, and says which in `sound` and `rated`.

    A scene with neither an object nor depth may get an object that only its depth shows.
    """
    size, draw = len(example["rgb"]), rng.random()
    mask, sound, depth = example["mask"], True, None
    if "depth" not in example and not mask.any():
        if draw < 0.6:
            mask = to_uint8(random_shape(rng, size, rng.uniform(0.1, 0.33), 0.25))[..., None]
            mask = borrowed if draw < 0.3 and (borrowed := other()["mask"]).any() else mask
        if draw < 0.85:
            depth = _depth_of(example | {"mask": mask}, rng, plain=True)
    elif draw < (0.65 if "depth" in example else 0.35):
        depth = _depth_of(example, rng)
    elif draw > 0.78:
        sound = False
        depth = (
            draw_noise(rng, size) if draw > 0.95 else _depth_of(other(), rng, rng.random() < 0.4)
        )
    return example | {
        "mask": mask,
        "depth": np.full(mask.shape, 0.5, np.float32) if depth is None else depth[..., None],
        "sound": np.array(sound and depth is not None, np.float32),
        "rated": np.array(depth is not None, np.float32),
    }


def choose_by_depth(example: Example, rng: np.random.Generator) -> Example | None:
    """Puts some of a scene's objects far back and out of its mask, or returns None for no change.

    The objects are a composite's `layers`, or else the separate parts of a mask that has no depth.
    """
    if "depth" in example or rng.random() > (0.85 if "layers" in example else 0.3):
        return None
    layers = example.get("layers")
    if layers is None:
        layers = cv2.connectedComponents((example["mask"] > 0).view(np.uint8))[1][..., None]
    areas = np.bincount(layers.ravel().astype(np.intp))[1:]
    weights = areas * (areas > max(areas.max(initial=0) / 8, layers.size / 200))
    if np.count_nonzero(weights) < 2:
        return None
    near = (weights > 0) & (rng.random(len(areas)) < 0.25)
    near[rng.choice(len(areas), p=weights / weights.sum())] = True
    chosen = np.r_[False, near][layers]
    half = (len(layers) // 2,) * 2
    front, back = (
        resize(part[..., 0].astype("f"), half) for part in (chosen, (layers > 0) & ~chosen)
    )
    return example | {
        "mask": np.where(chosen, 255 if "layers" in example else example["mask"], 0).astype(
            np.uint8
        ),
        "depth": resize(draw_rivals(rng, front, back), layers.shape)[..., None],
        "sound": np.ones((), np.float32),
        "rated": np.ones((), np.float32),
    }


def _depth_of(example: Example, rng: np.random.Generator, plain: bool = False) -> np.ndarray:
    if "depth" in example:
        return example["depth"][..., 0] ** np.float32(rng.uniform(0.6, 1.6))
    half = (len(example["rgb"]) // 2,) * 2
    mask = resize(example["mask"][..., 0], half) / np.float32(255)
    depth = draw_depth(rng, resize(example["rgb"], half), mask, plain=plain)
    return resize(depth, example["rgb"].shape)
