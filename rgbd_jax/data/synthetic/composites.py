"""Training scenes made from real ones, either without an object or with more objects pasted in."""

import dataclasses
import functools
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import UInt8

from rgbd_jax.data.discovery.names import generator_for
from rgbd_jax.data.samples import Sample
from rgbd_jax.data.synthetic.scenes import noise
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import resize, to_uint8

Rng = np.random.Generator
_SIDE = 384  # Of a composite.


def backdrops(samples: Sequence[Sample], every: int) -> list[Sample]:
    """Makes a scene with no object and no depth from one in every `every` samples."""
    return [
        dataclasses.replace(sample, read=functools.partial(_backdrop, sample))
        for sample in samples[::every]
    ]


def _backdrop(sample: Sample) -> Frame:
    """Returns a crop of the photo that misses its object, or else a drawn texture."""
    frame, rng = sample.read(), generator_for(sample.name)
    assert frame.mask is not None
    mask, empty = resize(frame.mask, frame.rgb.shape), np.zeros((1, 1), bool)
    for share in np.linspace(0.8, 0.25, 60 if rng.random() < 0.75 else 0):
        sides = np.maximum(share * rng.uniform(0.8, 1.2, 2) * mask.shape, 1).astype(int)
        top, left = rng.integers(0, mask.shape - sides + 1)
        window = np.s_[top : top + sides[0], left : left + sides[1]]
        if not mask[window].any():
            part = frame.rgb[window]
            if share < 0.45 and rng.random() < 0.6:  # As sharp as the whole photo.
                part = np.pad(part, ((0, sides[0]), (0, sides[1]), (0, 0)), "reflect")
            return Frame(np.ascontiguousarray(part), None, empty)
    return Frame(_texture(rng, 320), None, empty)


def _texture(rng: Rng, size: int) -> UInt8[np.ndarray, "s s 3"]:
    picture = np.zeros((size, size, 3)) + rng.uniform(0, 1) + rng.uniform(-0.25, 0.25, 3)
    for _ in range(rng.integers(4)):
        cells = int(np.exp(rng.uniform(np.log(4), np.log(size))))
        picture += rng.uniform(0, 0.4) * noise(rng, size, cells, int(rng.choice((1, 3))))
    if rng.random() < 0.25:  # Stripes or checks.
        waves = np.sin(np.tensordot(rng.uniform(-0.5, 0.5, (2, 2)), np.indices((size, size)), 1))
        picture += (
            rng.uniform(-0.3, 0.3, 3) * np.sign(waves[: rng.integers(1, 3)].prod(0))[..., None]
        )
    return to_uint8(picture.clip(0, 1))


def crowds(samples: Sequence[Sample], every: int) -> list[Sample]:
    """Makes a scene with extra objects pasted in from one in every `every` samples."""
    return [
        dataclasses.replace(sample, read=functools.partial(_crowd, sample, samples[index // 2]))
        for index, sample in list(enumerate(samples))[every // 2 :: every]
    ]


def _crowd(sample: Sample, partner: Sample) -> Frame:
    """Pastes in copies of the photo's object or the partner's. The mask keeps only the original."""
    rng, shape = generator_for(sample.name), (_SIDE, _SIDE)
    own, source = (
        (resize(frame.rgb, shape), resize(np.asarray(frame.mask), shape))
        for frame in (sample.read(), (sample if rng.random() < 0.6 else partner).read())
    )
    rgb, layers = own[0].astype(np.float32), own[1].astype(np.uint8)
    centre = np.argwhere(source[1]).mean(0)[::-1] if source[1].any() else np.zeros(2)
    for number in range(2, rng.integers(3, 5)):
        scale = rng.uniform(0.5, 1) * np.array([rng.choice((-1, 1)), 1])
        place = _SIDE * np.array(
            [0.5 + rng.choice((-1, 1)) * rng.uniform(0.15, 0.4), rng.uniform(0.3, 0.65)]
        )
        matrix = np.c_[np.diag(scale), place - scale * centre]
        colours, alpha = (cv2.warpAffine(part.astype("f"), matrix, shape) for part in source)
        alpha = np.minimum(alpha, cv2.GaussianBlur(alpha, (0, 0), 0.8))
        if rng.random() < 0.7 or (alpha > 0.5)[own[1]].sum() > 0.3 * own[1].sum():
            alpha *= layers == 0  # It goes behind the others.
        rgb += alpha[..., None] * (colours * rng.uniform(0.85, 1) - rgb)
        layers[alpha > 0.5] = number
    return Frame(rgb.clip(0, 255).astype(np.uint8), None, layers == 1, layers=layers)
