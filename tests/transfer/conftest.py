"""Small generated exemplars, and a database of them."""

import cv2
import numpy as np
import pytest

from rgbd_jax.transfer import Exemplar, Settings, open_database


def draw(seed: int) -> Exemplar:
    """A red disc that stands out of a textured floor, which recedes towards the top."""
    random = np.random.default_rng(seed)
    rows, columns = np.indices((72, 96))
    mask = np.hypot(rows - random.uniform(30, 42), columns - random.uniform(38, 58)) < 15
    floor = cv2.resize(random.uniform(60, 140, (18, 24)), (96, 72))[..., None] * [0.6, 1, 1]
    rgb = np.where(mask[..., None], [250, 160, 140], floor).astype(np.uint8)
    depth = np.where(mask, 0.7, rows / 90).astype(np.float32)
    return Exemplar(f"disc{seed}", rgb, depth[::2, ::2], mask)


@pytest.fixture(scope="session")
def exemplar():
    return draw


@pytest.fixture(scope="session")
def settings():
    return Settings(size=96, exemplars=3, proposals=4, superpixels=(100, 200), flow_size=32)


@pytest.fixture(scope="session")
def database(tmp_path_factory, settings):
    return open_database(tmp_path_factory.mktemp("database"), "discs", draw, 6, settings)
