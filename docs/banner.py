"""Draws the README's picture from scikit-image's samples: python docs/banner.py"""

from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

import rgbd_jax
from rgbd_jax.images import normalise_depth

HEIGHT = 220


def on_checks(rgba: np.ndarray) -> np.ndarray:
    side = len(rgba) // 20
    checks = 255 - 35 * ((np.indices(rgba.shape[:2]) // side).sum(0) % 2)[..., None]
    return checks + rgba[..., 3:] / 255 * (rgba[..., :3] - checks)


def main() -> None:
    predictor = rgbd_jax.load()
    photo, _, disparity = skimage.data.stereo_motorcycle()
    astronaut = skimage.data.astronaut()
    panels = [
        photo,
        255 * normalise_depth(disparity),
        on_checks(predictor.detect(photo, disparity).cutout),
        astronaut,
        on_checks(predictor.detect(astronaut).cutout),
    ]
    pictures = [Image.fromarray(panel.astype(np.uint8)).convert("RGB") for panel in panels]
    small = [each.resize((each.width * HEIGHT // each.height, HEIGHT)) for each in pictures]
    strip = np.hstack(
        [np.pad(each, ((0, 0), (2, 2), (0, 0)), constant_values=255) for each in small]
    )
    Image.fromarray(strip).save(Path(__file__).with_suffix(".jpg"), quality=88)


if __name__ == "__main__":
    main()
