"""Depth+ from end to end."""

import dataclasses

import cv2
import numpy as np
import pytest

from rgbd_jax import InputError
from rgbd_jax._util.parallel import thread_map
from rgbd_jax.transfer import estimate, open_database
from rgbd_jax.transfer.boxes import bounding_box, crop, overlap


def maps(result):
    return np.array([result.depth_plus, result.depth_minus, result.saliency])


def assert_usable(result, shape):
    assert maps(result).shape == (3, *shape)
    assert maps(result).dtype == np.float32
    assert 0 <= maps(result).min() <= maps(result).max() <= 1


def test_a_new_photo_gets_its_layout_and_its_object(database, exemplar):
    truth = exemplar(20)
    result = estimate(truth.rgb, database)
    assert_usable(result, (72, 96))
    assert len(result.exemplars) == len(result.flows) == 3
    assert np.corrcoef(result.depth_minus[::2, ::2].ravel(), truth.depth.ravel())[0, 1] > 0.9
    assert ((result.saliency > 0.5) == truth.mask).mean() > 0.97
    true_box = bounding_box(cv2.resize(truth.mask.astype(np.uint8), (96, 96)) > 0)
    assert overlap(result.scene.boxes, true_box)[result.chosen] > 0.6


def test_depth_plus_lifts_the_object_above_a_floor_that_is_as_near(database, exemplar):
    truth = exemplar(21)
    result = estimate(truth.rgb, database)
    assert result.depth_minus[truth.mask].mean() < result.depth_minus[-3:].mean() + 0.05
    assert result.depth_plus[truth.mask].mean() > result.depth_plus[-3:].mean() + 0.3


def test_eq10_adds_the_two_rounds(database, exemplar):
    without_steps = dataclasses.replace(database.settings, dead_zone=9)  # Eq. 11 then only halves.
    result = estimate(exemplar(22).rgb, dataclasses.replace(database, settings=without_steps))
    total = result.coarse_depth + result.fine_depth
    np.testing.assert_allclose(2 * result.enhanced_depth, total, atol=1e-6)
    assert crop(result.fine_depth, result.scene.boxes[result.chosen]).mean() > 0.4
    assert result.fine_depth[0, 0] == 0


def test_threads_do_not_change_the_result(database, exemplar):
    def run(seed):
        return maps(estimate(exemplar(seed).rgb, database))

    np.testing.assert_array_equal(list(thread_map(run, range(8), 4)), list(map(run, range(8))))


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 500), (300, 2), (64, 64)])
@pytest.mark.parametrize("levels", [1, 256])
def test_flat_tiny_and_thin_photos_give_usable_maps(database, shape, levels):
    rgb = np.random.default_rng(0).integers(0, levels, (*shape, 3), np.uint8)
    assert_usable(estimate(rgb, database), shape)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"mask": np.zeros((5, 5), bool)},
        {"mask": np.ones((5, 5), bool)},
        {"mask": np.arange(96 * 96).reshape(96, 96) == 500},
        {"depth": np.zeros((1, 1), np.float32), "mask": np.zeros((1, 1), bool)},
        {"rgb": np.zeros((1, 1, 3), np.uint8)},
    ],
)
def test_one_degenerate_exemplar_is_enough(tmp_path, settings, exemplar, change):
    only = dataclasses.replace(exemplar(0), **change)
    result = estimate(exemplar(1).rgb, open_database(tmp_path, "", lambda _: only, 1, settings))
    assert len(result.exemplars) == 1
    assert_usable(result, (72, 96))


@pytest.mark.parametrize(
    "rgb", [np.zeros((4, 4), np.uint8), np.zeros((4, 4, 3)), np.zeros((0, 4, 3), np.uint8)]
)
def test_what_is_not_a_photo_is_refused(database, rgb):
    with pytest.raises(InputError, match="Give uint8"):
        estimate(rgb, database)
