"""Eqs. 1-13 and the spatial weighting, each on a case worked by hand."""

import itertools
import math

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rgbd_jax.transfer import Scene, Settings, Superpixels, spatial_weighting
from rgbd_jax.transfer.coarse import Alignment, align, transfer
from rgbd_jax.transfer.correspondence import (
    best_matches,
    box_similarity,
    realign,
    superpixel_similarity,
)
from rgbd_jax.transfer.enhancement import background_depth, enhance, foreground_depth
from rgbd_jax.transfer.fine import box_matches, second_round
from rgbd_jax.transfer.ranking import box_saliency, choose_box, fit_lambda1
from rgbd_jax.transfer.scene import KnownScene

quick = hypothesis.settings(max_examples=30, deadline=None, derandomize=True, database=None)
STILL = np.zeros((1, 1, 2), int)
CENTRES = np.array([[0, 0], [0, 45], [45, 45]])  # The middle one alone is near both others.


def test_eq1_is_intersection_over_union_of_pixel_matches():
    labels, other = np.array([[0, 0, 0, 1]]), np.array([[0, 0, 1, 1]])
    flow = np.array([[[0, 1]] * 4])  # Pixels land on 1, 2, 3 and, at the border, 3.
    expected = [[1 / 3, 2 / 4], [0, 1 / 3]]
    assert_allclose(superpixel_similarity(flow, labels, other), expected)
    turned = flow.transpose(1, 0, 2)[..., ::-1]
    assert_allclose(superpixel_similarity(turned, labels.T, other.T), expected)


def test_eq1_scales_a_small_flow_up_to_each_label_map():
    labels, other = np.array([[0, 0, 1, 1]]), np.array([[0, 0, 0, 0, 1, 1, 1, 1]])
    swap = np.array([[[0, 1], [0, -1]]])
    assert_array_equal(superpixel_similarity(swap, labels, other), [[0, 1], [1, 0]])


def test_eqs_2_and_4_take_each_row_s_maximum_if_it_has_one():
    assert_array_equal(best_matches(np.array([[0.1, 0.5], [0.2, 0.3], [0, 0]])), [1, 1, -1])


def test_eq3_is_intersection_over_union_of_superpixel_matches():
    matches = np.array([0, 0, 1, 2])
    members = np.array([[1, 1, 1, 0], [0, 0, 0, 0]], bool)
    other_members = np.array([[1, 0, 0], [0, 1, 1], [0, 0, 0]], bool)
    expected = [[2 / 3, 1 / 4, 0], [0, 0, 0]]
    assert_allclose(box_similarity(matches, members, other_members), expected)


def test_eq5_beats_the_greedy_choice_and_drops_dummies():
    similarity = np.array([[0.6, 0.5, 0], [0.5, 0.1, 0], [0.2, 0, 0], [0, 0, 0]])
    assert_array_equal(realign(similarity), [[0, 1], [1, 0]])


@quick
@hypothesis.given(st.integers(0, 999), st.integers(1, 4), st.integers(4, 5))
def test_eq5_matches_exhaustive_search(seed, height, width):
    similarity = np.random.default_rng(seed).uniform(-1, 1, (height, width)).clip(0)
    choices = itertools.permutations(range(width), height)
    best = max(similarity[range(height), choice].sum() for choice in choices)
    assert similarity[realign(similarity)].sum() == pytest.approx(best)
    assert similarity.T[realign(similarity.T)].sum() == pytest.approx(best)


def test_eqs_1_to_5_together_realign_within_the_matched_box():
    ours = Superpixels(np.array([[0, 0, 1, 1, 1, 1, 1, 2, 2, 2]]))
    theirs = Superpixels(np.array([[0, 0, 0, 0, 0, 1, 1, 2, 2, 2]]))
    # Both 0 and 1 like their 0 best (2/5, 3/7), but 1 can have their 1 (2/5).
    boxes, other_boxes = np.array([[0, 0, 1, 7]]), np.array([[0, 7, 1, 10], [0, 0, 1, 7]])
    alignment = align(STILL, ours, boxes, theirs, other_boxes)
    assert_array_equal(alignment.matches, [0, 0, 2])
    assert_array_equal(alignment.pairs, [[0, 1], [0, 1]])


def test_eqs_6_and_7_divide_by_each_superpixel_s_own_transfers():
    alignments = [
        Alignment(matches=np.array([0, 0, 1]), pairs=np.array([[0, 0, 1], [0, 1, 1]])),
        Alignment(matches=np.array([1, 0, 0]), pairs=np.array([[0], [0]])),
    ]
    values = [np.array([0.1, 0.5]), np.array([0.9, 0.3])]
    expected = [(0.1 + 0.5 + 0.9) / 3, (0.5 + 0.9) / 2, (0.5 + 0.9) / 2]
    assert_allclose(transfer(alignments, values), expected)


def test_eq8_weighs_saliency_by_a_gaussian_in_box_coordinates():
    saliency = np.zeros((5, 8))
    saliency[2] = 1
    # Five rows lie 0, 2 and 4 sigmas from the centre.
    middle = 1 / (1 + 2 * math.exp(-2) + 2 * math.exp(-8))
    boxes = np.array([[0, 1, 5, 4], [2, 0, 3, 8], [3, 0, 5, 8]])
    assert_allclose(box_saliency(saliency, boxes), [middle, 1, 0])


def test_eq8_trades_saliency_for_objectness_at_lambda1():
    saliencies, objectness = np.array([0.8, 0.5]), np.array([0.1, 0.3])
    assert [choose_box(saliencies, objectness, value) for value in (1.4, 1.6)] == [0, 1]


@pytest.mark.parametrize(("slopes", "expected"), [((0.4, 1), 2.5), ((1, -1), 0), ((-1, 1), 0)])
def test_lambda1_is_the_ratio_of_the_slopes_whatever_each_photo_s_offset(slopes, expected):
    terms = np.random.default_rng(0).random((3, 5, 2))
    tables = [np.c_[each, each @ slopes + offset] for offset, each in enumerate(terms)]
    assert fit_lambda1([*tables, np.empty((0, 3))]) == pytest.approx(expected)


def test_lambda1_without_evidence_is_zero():
    assert fit_lambda1([]) == fit_lambda1([np.ones((1, 3))]) == 0


def test_eq9_matches_between_boxes_of_different_sizes():
    ours = Superpixels(np.array([[0, 0, 0, 1, 2, 3]]))
    theirs = Superpixels(np.array([[3, 3, 3, 1, 1, 1, 2, 2, 2, 0]]))
    # The box touches superpixel 0 without holding its centre.
    matches = box_matches(STILL, ours, np.array([0, 2, 1, 5]), theirs, np.array([0, 0, 1, 9]))
    assert_array_equal(matches, [-1, 1, 2, -1])


def test_eq9_averages_the_objects_depths_and_skips_an_empty_mask():
    labels = np.tile(np.arange(32) // 16, (32, 1))
    scene = Scene(
        rgb=np.zeros((32, 32, 3), np.uint8),
        scales=(Superpixels(labels),),
        boxes=np.array([[0, 0, 32, 16]]),
        objectness=np.zeros(1),
    )
    exemplars = [
        KnownScene(**vars(scene), name="", depth=np.take(depths, labels), mask=labels == salient)
        for depths, salient in [((0.1, 0.8), 1), ((0.4, 0.2), 0), ((1.0, 1.0), None)]
    ]
    fine = second_round(scene, scene.boxes[0], exemplars, Settings(flow_size=8))
    assert_allclose(fine, [[(0.8 + 0.4) / 2, 0]], atol=1e-6)


def test_eq11_steps_away_from_the_surroundings_outside_the_dead_zone():
    gaps = np.array([math.log(3), -math.log(3), 0.04])  # The sigmoid of log 3 is 3/4.
    enhanced = enhance(np.array([1, 1, 0.6]), 0.5 + gaps, np.full(3, 0.5), 0.05)
    assert_allclose(enhanced, [0.5 + 3 / 8, 0.5 - 3 / 8, 0.3])


def test_eq12_favours_like_colours_within_the_radius():
    colours = np.array([[0, 0, 0], [60, 80, 0], [60, 80, 0]])
    unlike = math.exp(-0.01 * 100)
    expected = [(1 + 2 * unlike) / (1 + unlike), (unlike + 2 + 4) / (unlike + 2), 3]
    depth = np.array([1, 2, 4])
    assert_allclose(foreground_depth(depth, CENTRES, colours, Settings(size=300)), expected)
    assert_allclose(foreground_depth(depth, CENTRES, colours, Settings(size=290)), depth)


def test_eq13_favours_unlike_saliency_within_the_radius():
    saliency = np.array([0, 10, 10]) / 255
    unlike = math.exp(0.1 * 10)
    expected = [(1 + 2 * unlike) / (1 + unlike), (unlike + 2 + 4) / (unlike + 2), 3]
    depth = np.array([1, 2, 4])
    assert_allclose(background_depth(depth, CENTRES, saliency, Settings(size=300)), expected)


def test_spatial_weighting_is_a_matrix_of_colour_weighted_means():
    labels = np.arange(120)[None] // 40
    scene = Scene(
        rgb=np.array([[0, 0, 0], [6, 8, 0], [6, 8, 0]], np.uint8)[labels],
        scales=(Superpixels(labels),),
        boxes=np.empty((0, 4), int),
        objectness=np.empty(0),
    )
    unlike = math.exp(-0.1 * 10)
    weights = np.array([[1, unlike, 0], [unlike, 1, 1], [0, 1, 1]])
    (matrix,) = spatial_weighting(scene, Settings(size=300))
    assert_allclose(matrix, weights / weights.sum(axis=1, keepdims=True))
