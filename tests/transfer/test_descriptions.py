"""GIST, superpixels and proposals."""

import cv2
import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import skimage.data
import skimage.measure
from numpy.testing import assert_allclose, assert_array_equal

from rgbd_jax import InputError
from rgbd_jax.transfer import Settings, Superpixels, analyse, slic
from rgbd_jax.transfer.boxes import bounding_box, contains, edge_boxes, overlap
from rgbd_jax.transfer.gist import gist, nearest_first, random_order

quick = hypothesis.settings(max_examples=30, deadline=None, derandomize=True, database=None)


def test_gist_says_where_stripes_are_and_which_way_they_run():
    stripes = np.full((112, 112, 3), 128, np.uint8)
    stripes[14:42, 70:98] = 128 + 100 * np.sin(2 * np.pi * 0.3 / 1.85 * np.arange(28))[:, None]
    for picture, orientation, rows in (stripes, 0, (1, 2)), (stripes.swapaxes(0, 1), 4, (5, 6)):
        peak = np.unravel_index(gist(picture.copy()).argmax(), (4, 8, 8, 8))
        assert peak[:2] == (1, orientation)
        assert peak[2] in rows


def test_gist_finds_a_scene_again_when_moved_and_darker():
    photos = [skimage.data.astronaut(), skimage.data.coffee(), skimage.data.chelsea()]
    gists = np.array([gist(photo) for photo in photos])
    assert [nearest_first(gist(each[12:, :-12] // 2), gists)[0] for each in photos] == [0, 1, 2]


def test_retrieval_is_by_l2_distance():
    gists = np.array(
        [[3, 0], [2, 2], [0, -1]], np.float32
    )  # L1 would put the first before the second.
    assert_array_equal(nearest_first(np.zeros(2, np.float32), gists), [2, 1, 0])


def test_random_retrieval_depends_on_the_seed_and_the_photo_alone():
    order = list(random_order(np.zeros(2), 50, seed=0))
    assert order == list(random_order(np.zeros(2), 50, seed=0))
    assert order != list(random_order(np.zeros(2), 50, seed=1))
    assert order != list(random_order(np.ones(2), 50, seed=0))


def test_superpixels_average_and_paint():
    superpixels = Superpixels(np.array([[0, 0, 1], [0, 1, 1]]))
    assert_allclose(superpixels.average(np.array([[1, 2, 3], [6, 5, 4]])), [3, 4])
    assert_allclose(superpixels.centres, np.array([[1, 1], [2, 5]]) / 3 + 0.5)
    assert_array_equal(superpixels.paint(np.array([7, 9])), [[7, 7, 9], [7, 9, 9]])


def test_slic_follows_an_outline(exemplar):
    disc = exemplar(0)
    superpixels = slic(disc.rgb, 100)
    assert 80 <= superpixels.count <= 125
    assert np.abs(superpixels.paint(superpixels.average(disc.mask)) - disc.mask).mean() < 0.01


@quick
@hypothesis.given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 500))
def test_superpixels_are_connected_and_numbered_without_gaps(height, width, count):
    noise = np.random.default_rng(count).integers(0, 256, (height, width, 3), np.uint8)
    superpixels = slic(noise, count)
    assert_array_equal(np.unique(superpixels.labels), range(superpixels.count))
    assert skimage.measure.label(superpixels.labels + 1).max() == superpixels.count


def test_the_best_proposal_is_the_object():
    picture = np.full((200, 300, 3), 40, np.uint8)
    picture[50:120, 160:270] = 200, 90, 30
    boxes, objectness = edge_boxes(picture, 5)
    assert len(boxes) == len(objectness) <= 5
    assert_allclose(boxes[0], [50, 160, 120, 270], atol=9)


def test_a_photo_without_proposals_gets_its_frame():
    boxes, objectness = edge_boxes(np.full((20, 30, 3), 9, np.uint8), 5)
    assert (boxes.tolist(), objectness.tolist()) == ([[0, 0, 20, 30]], [0])


def test_box_geometry():
    mask = np.zeros((6, 9), bool)
    assert bounding_box(mask) is None
    mask[1, 5] = mask[2, 2] = True
    assert_array_equal(bounding_box(mask), [1, 2, 3, 6])
    boxes = np.array([[0, 0, 2, 4], [4, 7, 6, 9]])
    assert_allclose(overlap(boxes, np.array([1, 2, 3, 6])), [2 / 14, 0])
    assert_array_equal(contains(boxes, np.array([[1, 3], [3, 1], [4, 8]])), [[1, 0, 0], [0, 0, 1]])


def test_a_second_opencv_wheel_is_named(monkeypatch):
    monkeypatch.delattr(cv2, "ximgproc")
    with pytest.raises(InputError, match="contrib wheels"):
        analyse(np.zeros((4, 4, 3), np.uint8), Settings())


def test_every_bad_setting_is_named():
    with pytest.raises(InputError, match=r"(?s)exemplars is 0.*radius is -1.*superpixels.*'best'"):
        Settings(exemplars=0, radius=-1, superpixels=(), retrieval="best")
