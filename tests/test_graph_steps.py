import functools

import jax
import numpy as np
import pytest
import scipy.ndimage

from rgbd_jax.data.synthetic.scenes import generate_scene
from rgbd_jax.images.depth import normalise_depth, normalise_with
from rgbd_jax.predict.graph_steps import GRAPH


@pytest.mark.parametrize("near", ["dark", "bright", None])
def test_the_graph_normalises_depth_as_the_library_does(near):
    coded, sky, pocket = (np.float32(generate_scene(seed, size=64).depth) for seed in (1, 2, 3))
    coded[:3, 20:], coded[-3:, :50], coded[20:30, :3] = 65535, -9999, 1e10
    coded[5, 5], coded[9, 9] = 9000, np.nan
    sky[:12], sky[:40, 30], sky[39, 30:50] = 0, 0, 0  # With a thin arm round a bend.
    pocket[20:40, 20:40] = 0  # As wide as a sky, but closed.
    pair = np.zeros_like(sky)
    pair[0, :2] = 1, 2
    batch = np.stack([coded, sky, pocket, pair, 0 * sky, 0 * sky + 3])
    found = jax.jit(jax.vmap(functools.partial(normalise_with, GRAPH, near=near)))(batch)
    gap = np.abs(found - np.array([normalise_depth(raw, near) for raw in batch]))
    assert gap[(batch > 0) & (batch < 65535)].max() < 1e-6
    assert gap.max() < 1e-6 if near else gap.mean((1, 2)).max() < 2e-3


@pytest.mark.parametrize("share", [0.002, 0.05, 0.7])
def test_a_hole_takes_a_reading_that_is_about_the_nearest(share):
    holes = np.random.default_rng(0).random((40, 56)) > share
    numbers = np.arange(holes.size, dtype=np.float32).reshape(holes.shape)
    taken = np.asarray(jax.jit(GRAPH.nearest)(numbers, holes), int)
    distances = np.hypot(*(np.array(np.divmod(taken, 56)) - np.indices(holes.shape)))
    excess = distances - scipy.ndimage.distance_transform_edt(holes)
    assert not holes.ravel()[taken].any() and excess.max() < 1 and (excess > 1e-6).mean() < 0.01
