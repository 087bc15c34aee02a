"""Eqs. 14-18 of the 2020 paper, against values worked out by hand or by other libraries."""

import cv2
import jax
import numpy as np
import pytest

from rgbd_jax.nets import IDSF, MNSSF, regions
from rgbd_jax.transfer import Settings, Superpixels, analyse, describe_scene
from rgbd_jax.transfer.contrast import contrast

RNG = np.random.default_rng(0)
GRID = np.arange(16).reshape(4, 4).repeat(4, 0).repeat(4, 1)[..., None]  # 16 squares of 4x4.


def test_the_three_contrasts():
    labels = np.array([[0, 0, 0, 0, 0], [0, 1, 2, 2, 3], [0, 0, 0, 0, 0]])
    image = np.array([0, 1, 0.5, 0.25])[labels]
    # The areas are 11, 1, 2 and 1. Centres: columns 2.32, 1.5, 3 and 4.5. 0 and 3 touch the frame.
    local = [(1 + 1) / 14, 11 / 12, 5.5 / 13, 0]
    everywhere = np.array([1 + 1 + 0.25, 11 + 1 + 0.75, 5.5 + 0.5 + 0.25, 2.75 + 0.75 + 0.5]) / 15
    boundary = np.array([0.25, 11 + 0.75, 5.5 + 0.25, 2.75]) / 12
    expected = np.transpose([local, everywhere, boundary])
    expected = (expected - expected.min(0)) / np.ptp(expected, axis=0)
    for either_way in (image, 1 - image):
        np.testing.assert_allclose(
            contrast(Superpixels(labels), either_way, 1), expected, atol=1e-6
        )
    assert not contrast(Superpixels(labels), 0 * image + 0.3, 1).round(3).any()


@pytest.mark.parametrize("slots", [20, 200])
def test_any_photo_fits_the_slots(slots):
    settings = Settings(size=64, superpixels=(20, 40))
    scene = analyse(RNG.integers(256, size=(64, 64, 3), dtype=np.uint8), settings)
    found = describe_scene(scene, {}, settings, slots)
    used = np.unique(found["labels"])
    assert found["weighting"].shape == (slots, slots) and used.max() == len(used) - 1 < slots
    assert found["labels"][..., 0].max() < found["labels"][..., 1].min()
    np.testing.assert_allclose(found["weighting"][used].sum(1), 1, atol=2e-3)


def test_windows_are_a_superpixel_and_those_that_touch_it():
    own, around = regions.windows(GRID, 20)
    np.testing.assert_allclose(own[6], [0.25, 0.5, 0.5, 0.75])
    np.testing.assert_allclose(around[np.array([0, 6])], [[0, 0, 0.5, 0.5], [0, 0.25, 0.75, 1]])


def test_a_crop_of_everything_is_a_bilinear_resize():
    x = RNG.random((5, 9, 2), np.float32)
    whole, right = regions.crop(x, np.array([[0, 0, 1, 1], [0, 4 / 9, 1, 1]]), 5)
    np.testing.assert_allclose(whole, cv2.resize(x, (5, 5)), atol=1e-5)
    np.testing.assert_allclose(right, x[:, 4:], atol=1e-5)


@pytest.mark.parametrize("count", [3, 40])
def test_projecting_crops_in_either_order(count):
    x, kernel = RNG.random((3, 4, 32), np.float32), RNG.random((2, 2, 32, 5), np.float32)
    boxes = np.sort(RNG.random((count, 2, 2)), 1).reshape(count, 4)
    expected = np.tensordot(regions.crop(x, boxes, 2), kernel, 3)
    np.testing.assert_allclose(regions.project_crops(x, boxes, kernel), expected, rtol=1e-5)


def test_idsf_has_eight_layers_shared_by_both_depths_and_then_weights_superpixels():
    net, cues = IDSF(width=8), RNG.random((1, 16, 16, 9), np.float32)
    matrix = RNG.dirichlet(np.ones(16), 16)
    variables = jax.jit(lambda: net.init(jax.random.key(0), cues, train=False))()
    apply = jax.jit(lambda *inputs: net.apply(variables, *inputs, train=False))
    assert len(variables["params"]) == 8
    out = apply(cues, GRID[None], matrix[None])
    second = apply(cues[..., [0, 1, 2, 6, 7, 8]]).logits
    np.testing.assert_allclose(out.sides["raw"][..., 1:], second, atol=1e-6)
    means = cv2.resize(
        np.array(jax.nn.sigmoid(out.sides["raw"][0])), (4, 4), interpolation=cv2.INTER_AREA
    )
    expected = (matrix @ means.reshape(16, 2))[GRID[..., 0]]
    np.testing.assert_allclose(jax.nn.sigmoid(out.sides["weighted"][0]), expected, atol=1e-5)


def test_mnssf_has_the_papers_shapes():
    d6 = np.zeros((1, 16, 16, 6), np.float32)
    params = jax.eval_shape(MNSSF().init, jax.random.key(0), d6, GRID[None])["params"]
    assert params["encoder"]["conv_1_1"]["kernel"].shape == (3, 3, 6, 64)
    assert params["fc6"]["kernel"].shape == (7 * 7 * 512, 4096)
    assert params["dense_1"]["kernel"].shape[0] == 4096 + 4096
    assert sum(name.startswith("dense") for name in params) == 6


def test_literal_windows_see_nothing_beyond_themselves():
    d6 = RNG.random((1, 16, 16, 6), np.float32).repeat(3, 0)
    d6[1, 12:, 12:], d6[2, :4, 4:8, 5] = 0, 0  # Far from superpixel 0, and beside it.
    inputs = d6, GRID[None].repeat(3, 0), np.zeros((3, 1), int)
    variables = jax.jit(MNSSF("literal", 4, 16).init)(jax.random.key(1), *inputs)
    changed = {}
    for windows in ("literal", "shared"):
        logits = jax.jit(MNSSF(windows, 4, 16).apply)(variables, *inputs)[:, 0]
        changed[windows] = (np.abs(logits[1:] - logits[0]) > 1e-6).tolist()
    assert changed == {"literal": [False, True], "shared": [True, True]}
