"""Dense SIFT, and SIFT flow on known shifts and warps."""

import itertools

import cv2
import numpy as np
import pytest
import skimage.data

from rgbd_jax import InputError
from rgbd_jax.transfer import FlowSettings, dense_sift, sift_flow
from rgbd_jax.transfer.flow import flow_energy, matching_costs
from rgbd_jax.transfer.propagation import minimise

PHOTO = cv2.resize(skimage.data.astronaut(), (160, 160), interpolation=cv2.INTER_AREA)


def test_a_flat_picture_has_zero_descriptors():
    assert not dense_sift(np.full((9, 7, 3), 77, np.uint8)).any()


@pytest.mark.parametrize(("turns", "band"), [(0, 0), (-1, 2), (2, 4), (1, 6)])
def test_a_ramp_fills_one_orientation_in_every_cell(turns, band):
    ramp = np.zeros((30, 30, 3), np.uint8)
    ramp[..., 1] = 8 * np.arange(30)
    cells = dense_sift(np.rot90(ramp, turns).copy())[15, 15].reshape(16, 8)
    # The bins beside the main one get cos(45)^9 = 0.044 of it; 16 such cells have length 255.
    expected = np.roll([1, 0.044, 0, 0, 0, 0, 0, 0.044], band) * 255 / 4
    np.testing.assert_allclose(cells, np.tile(expected, (16, 1)), atol=1.5)


@pytest.mark.parametrize("shift", [(0, 0), (3, -5), (-14, 9), (0, 21)])
def test_flow_recovers_a_shift(shift):
    first = PHOTO[30:121, 30:135]  # Odd sides, so that every level of the pyramid rounds.
    second = np.roll(PHOTO, shift, axis=(0, 1))[30:121, 30:135]
    flow = sift_flow(dense_sift(first), dense_sift(second))
    assert (flow[24:-24, 28:-28] == shift).all()


def test_flow_recovers_a_smooth_warp_under_other_lighting():
    rows, columns = np.indices(PHOTO.shape[:2], np.float32)
    truth = np.dstack([5 * np.sin(columns / 30), 0.08 * (columns - 80)])
    warped = cv2.remap(PHOTO, columns + truth[..., 1], rows + truth[..., 0], cv2.INTER_LINEAR)
    flow = sift_flow(dense_sift(warped // 2 + 60), dense_sift(PHOTO))
    assert np.abs(flow - truth)[16:-16, 16:-16].mean() < 0.5


def test_flow_keeps_a_discontinuity():
    second = np.vstack([np.roll(PHOTO[:80], 8, axis=1), np.roll(PHOTO[80:], -8, axis=1)])
    across = sift_flow(dense_sift(PHOTO), dense_sift(second))[:, 20:-20, 1]
    assert (across[:70] == 8).mean() > 0.95
    assert (across[90:] == -8).mean() > 0.95


def test_energy_of_a_case_worked_by_hand():
    first, second = np.zeros((2, 1, 3, 128), np.uint8)
    first[0, :, 0], second[0, :, 0] = [10, 20, 30], [0, 17, 25]
    flow = np.array([[[0, 1], [0, 0], [0, 4]]])
    settings = FlowSettings(alpha=100, limit=250, eta=2)
    data, length, smoothness = 7 + 3 + 1000, 2 * (1 + 4), 100 + 250
    assert flow_energy(first, second, flow, 1000, settings) == data + length + smoothness


def test_a_match_outside_the_picture_costs_the_median():
    first, second = np.zeros((2, 1, 3, 128), np.uint8)
    second[0, :, :2] = [[1, 1], [200, 200], [3, 4]]
    costs, median = matching_costs(first, second, np.zeros((1, 3, 2), np.int32), 2)
    assert median == 7  # Of 2, 400; 400, 7; and 7.
    np.testing.assert_array_equal(costs[0], [[[2, 400, 7], [400, 7, 7]], [[7] * 3] * 2])


@pytest.mark.parametrize("shape", [(1, 4), (4, 1), (2, 2)])
def test_propagation_mostly_finds_the_minimum_that_exhaustive_search_does(shape):
    rows, columns = np.indices(shape)
    labelings = np.array(list(itertools.product(range(3), repeat=8))).reshape(-1, *shape, 2)
    exact = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        costs = random.uniform(0, 100, (shape[0], 3, 3, shape[1])).astype(np.float32)
        lowest = random.integers(-3, 2, (*shape, 2), dtype=np.int32)
        flows = labelings + lowest
        energies = costs[rows, labelings[..., 0], labelings[..., 1], columns].sum(axis=(1, 2))
        energies += 4 * np.abs(flows).sum(axis=(1, 2, 3))
        for axis in (1, 2):
            energies += np.minimum(15 * np.abs(np.diff(flows, axis=axis)), 35).sum(axis=(1, 2, 3))
        exact += (minimise(costs, lowest, 15.0, 35.0, 4.0, 10) == flows[energies.argmin()]).all()
    assert exact >= 15


def test_one_pixel_has_no_flow():
    descriptors = dense_sift(PHOTO[:1, :1])
    assert not sift_flow(descriptors, descriptors).any()


def test_unlike_sizes_and_senseless_settings_are_refused():
    with pytest.raises(InputError, match="one size"):
        sift_flow(dense_sift(PHOTO[:9]), dense_sift(PHOTO[:8]))
    with pytest.raises(InputError, match="at least one level"):
        FlowSettings(levels=0)
