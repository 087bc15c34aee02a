import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance

from rgbd_jax.data import batches
from rgbd_jax.data.augmenting import colour_jitter, crops
from tests.support import scene, write_set


@pytest.mark.parametrize("near", ["dark", "bright"])
def test_batches_are_floats_with_the_object_near(tmp_path, near):
    stream = batches(write_set(tmp_path, "abcde", near=near), size=32, batch=4)
    batch = list(itertools.islice(stream, 5))[-1]
    assert {name: (part.shape, part.dtype, part.max() <= 1) for name, part in batch.items()} == {
        name: ((4, 32, 32, channels), np.float32, True)
        for name, channels in (("rgb", 3), ("depth", 1), ("mask", 1))
    }
    assert batch["depth"][batch["mask"] > 0.5].mean() > batch["depth"].mean() + 0.1


def test_an_epoch_has_each_scene_of_its_split_once(dataset):
    rows = [
        b["mask"] for b in batches(dataset, size=16, batch=4, split="test", epochs=1, shuffle=False)
    ]
    assert [len(batch) for batch in rows] == [4, 2]
    expected = [scene(100 + index)[2].mean() / 255 for index in range(6)]
    np.testing.assert_allclose(np.concatenate(rows).mean((1, 2, 3)), expected, atol=2e-3)
    first, again, other = (next(batches(dataset, size=16, seed=seed))["rgb"] for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@given(st.integers(0, 2**31))
def test_a_crop_and_a_turn_move_all_parts_alike_within_their_limits(seed):
    rows, columns = np.indices((61, 61), np.uint8) * np.uint8(4)
    example = {
        "rgb": np.dstack([columns, rows, rows]),
        "depth": np.float32(rows[..., None] / 255),
        "mask": columns[..., None],
    }
    moved = crops(0.7, 20)(example, np.random.default_rng(seed), None)
    np.testing.assert_allclose(moved["depth"][..., 0] * 255, moved["rgb"][..., 1], atol=1)
    np.testing.assert_allclose(moved["mask"][..., 0], moved["rgb"][..., 0], atol=1)
    across, down = (moved["rgb"][30, 40, :2] - np.float32(moved["rgb"][30, 20, :2])) / 80
    assert 0.68 < np.hypot(across, down) < 1.02 and abs(np.degrees(np.arctan2(down, across))) < 21.5
    assert not np.array_equal(moved["rgb"], example["rgb"])


@given(st.integers(0, 2**31))
def test_jitter_is_pillows_three_enhancements(seed):
    rgb = scene(0)[0] // 2 + 40
    factors, expected = np.random.default_rng(seed).uniform(0.8, 1.2, 3), Image.fromarray(rgb)
    for kind, factor in zip(("Brightness", "Contrast", "Color"), factors, strict=True):
        expected = getattr(ImageEnhance, kind)(expected).enhance(factor)
    found = colour_jitter(0.2)({"rgb": rgb}, np.random.default_rng(seed), None)["rgb"]
    np.testing.assert_allclose(found.astype(int), expected, atol=4)
