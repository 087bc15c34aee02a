import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from rgbd_jax import InputError
from rgbd_jax.images import read_map, read_mask
from rgbd_jax.metrics import confidence_intervals, measure, paired_test, score, summarise
from rgbd_jax.metrics.image import to_levels
from tests.metrics import plain
from tests.metrics.cases import case

# What PySODMetrics 1.6.2 gave for each case, for all twelve together, and for the real maps.
STORED = json.loads(Path(__file__).with_name("pysodmetrics.json").read_text())


def assert_close(actual, expected):
    assert {name: actual[name] for name in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_an_image_scores_as_in_pysodmetrics(seed):
    assert_close(score(*case(seed)), STORED[str(seed)])


def test_a_set_scores_as_in_pysodmetrics():
    summary = summarise(measure(*case(seed)) for seed in range(12))
    assert_close(summary.scores, STORED["all"])
    for name, every_eighth in STORED["curves"].items():
        np.testing.assert_allclose(summary.curves[name][::8], every_eighth, atol=1e-6)


@pytest.mark.parametrize("folder", [f"Method_{m}/Dataset_{d}" for m in "12" for d in "12"])
def test_real_maps_score_as_in_pysodmetrics(shared, folder):
    maps = sorted((shared / "metrics" / folder).iterdir())
    images = (
        measure(read_map(p), read_mask(shared / "metrics/GT" / p.parent.name / p.name))
        for p in maps
    )
    assert_close(summarise(images).scores, STORED[folder])


@given(
    st.integers(0, 2**32 - 1),
    st.tuples(st.integers(1, 30), st.integers(1, 30)),
    st.sampled_from([0, 0.01, 0.1, 0.5, 0.97, 1]),
    st.sampled_from([(0, 256), (0, 1), (40, 41), (100, 107), (255, 256)]),
)
def test_any_image_scores_as_the_definitions_say(seed, shape, share, levels):
    rng = np.random.default_rng(seed)
    saliency, mask = rng.integers(*levels, shape, np.uint8), rng.random(shape) < share
    assert_close(score(saliency, mask), plain.scores(saliency, mask))


def test_false_alarms_far_from_a_small_object():
    saliency, mask = (
        np.random.default_rng(0).integers(0, 9, (200, 500), np.uint8),
        np.zeros((200, 500), bool),
    )
    mask[20:90, 30:80], saliency[20:90, 30:80] = True, 255
    assert score(saliency, mask)["weighted_f"] == pytest.approx(
        plain.weighted_f(saliency / 255, mask), abs=1e-6
    )


@pytest.mark.parametrize("edge", [np.s_[2:6, -1], np.s_[-1, 2:6], np.s_[-1, -1]])
def test_a_centroid_in_the_last_row_or_column_has_an_s(edge):
    mask = np.zeros((8, 8), bool)
    mask[edge] = True
    assert score(mask, mask)["s_measure"] == pytest.approx(1)


def test_a_correct_empty_map():
    scores = score(np.zeros((10, 10)), np.zeros((10, 10), bool))
    assert_close(
        scores, {"mae": 0, "s_measure": 1, "adaptive_e": 100 / 99, "max_e": 100 / 99, "max_f": 0}
    )


def test_auc_by_hand_and_without_images_that_have_none():
    # Of the four pairs, three are in order and one is tied.
    tied = measure(np.uint8([[0, 9, 9, 20]]), np.array([[0, 0, 1, 1]], bool))
    empty = measure(np.uint8([[0, 9, 9, 20]]), np.zeros((1, 4), bool))
    summary = summarise([tied, empty])
    assert summary.scores["auc"] == 3.5 / 4
    assert summarise([tied]).curves["false_positive_rate"][[0, 1, 114, 115]].tolist() == [
        1,
        0.5,
        0.5,
        0,
    ]


def test_every_array_type_scores_alike_and_is_not_modified():
    saliency, mask = case(1)
    floats, labels = saliency / np.float32(255), (mask > 128).astype(int)
    floats.flags.writeable = labels.flags.writeable = False
    one_bit = np.asarray(Image.fromarray(mask > 128))
    for other in (
        score(floats, labels),
        score(floats[..., None], labels.astype(float)),
        score(saliency, one_bit),
    ):
        assert other == score(saliency, mask)


@pytest.mark.parametrize("dtype", [np.uint16, np.int32])
def test_a_16_bit_map_is_stretched_before_it_is_rounded(dtype):
    faint, mask = np.array([[0, 400, 440, 1000]], dtype), np.array([[0, 0, 1, 1]], bool)
    assert score(faint, mask) == score(np.uint8([[0, 102, 112, 255]]), mask)
    assert score(faint, mask)["auc"] == 1 > score(np.uint16(faint), mask, stretch=False)["auc"]


def test_a_float_file_is_stretched_but_a_predictors_array_is_rounded_as_its_png():
    faint, mask = np.float32([[0, 0.004, 0.0044, 0.01]]), np.array([[0, 0, 1, 1]], bool)
    assert to_levels(faint).tolist() == [[0, 102, 112, 255]]
    assert score(faint, mask) == score(np.uint8([[0, 1, 1, 3]]), mask)


def test_8_bit_levels_in_a_deeper_map_stay_as_they_are():
    levels = np.uint8([[3, 50, 51, 200]])
    for deep in (
        np.uint16(levels),
        np.uint16(levels) * 257,
        levels / 255,
        np.float32(levels / 255),
    ):
        assert to_levels(deep).tolist() == levels.tolist()
    assert to_levels(np.full((1, 2), 1000, np.uint16)).tolist() == [[4, 4]]


def test_stretching_can_be_turned_off():
    faint, mask = np.uint8([[0, 51]]), np.array([[False, True]])
    assert (score(faint, mask)["mae"], score(faint, mask, stretch=False)["mae"]) == (0, 0.4)


@pytest.mark.parametrize(
    "saliency",
    [np.full((4, 4), np.nan), np.full((4, 4), 3.0), np.zeros((2, 9, 9)), np.zeros((0, 4))],
)
def test_what_is_not_a_map_is_refused(saliency):
    with pytest.raises(InputError, match=r"The map (has|is a) float64|The map has"):
        score(saliency, np.ones((4, 4), bool))


def test_the_interval_matches_scipys_bootstrap():
    values = np.random.default_rng(0).beta(5, 1, 200)
    expected = scipy.stats.bootstrap(
        [values], np.mean, method="percentile", rng=0
    ).confidence_interval
    intervals = confidence_intervals(
        {"a": values, "gaps": np.where(np.arange(200) % 2, np.nan, 0.25)}
    )
    assert intervals == {"a": pytest.approx(tuple(expected), abs=0.002), "gaps": (0.25, 0.25)}


def test_the_paired_test_matches_scipys_exact_one():
    rng = np.random.default_rng(1)
    first = rng.random(12)
    second = first - rng.normal(0.01, 0.02, 12)
    exact = scipy.stats.permutation_test(
        [first - second], np.mean, permutation_type="samples"
    ).pvalue
    result = paired_test({"s": first, "same": first}, {"s": second, "same": first})
    assert result["s"]["p"] == pytest.approx(exact, abs=0.005)
    assert result["s"]["low"] < result["s"]["difference"] == pytest.approx((first - second).mean())
    assert result["same"]["p"] == 1
