"""The shipped `bpgnet-lite`. These tests download DINOv2 (88 MB) once."""

import json
import shutil

import cv2
import jax
import numpy as np
import pytest
import skimage.data
from PIL import Image

import rgbd_jax
from rgbd_jax.data.synthetic.scenes import generate_scene
from rgbd_jax.nets import DINOv2
from rgbd_jax.weights import dinov2_params, read_weights
from rgbd_jax.weights.backbones import DINOV2_REPOSITORY, locate
from rgbd_jax.weights.files import SHIPPED
from tests.support import imported_by, invert, python, save, write_set

HIDDEN = generate_scene(7, "colour-fails", 320)
ASTRONAUT = skimage.data.astronaut()


@pytest.fixture(scope="module")
def predictor():
    return rgbd_jax.load()


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def test_dinov2_matches_the_original():
    rows, columns = np.indices((56, 84))
    rgb = np.dstack([np.sin(rows / (3 + k) + columns / (7 - k)) / 2 + 0.5 for k in range(3)])
    with jax.default_matmul_precision("highest"):
        tokens = jax.jit(DINOv2().apply)({"params": dinov2_params((4, 6))}, rgb[None])
    expected = [  # From Transformers 5.27: `layernorm` of the hidden states 6, 9 and 12.
        [1.586, -0.399, -1.063, 2.944, -4.803, 1.528],
        [2.873, -1.435, 1.276, -3.644, -4.329, 0.877],
        [2.633, -1.200, 1.089, -1.597, -4.798, 0.248],
    ]
    np.testing.assert_allclose(tokens.reshape(24, -1)[::11, ::200], expected, atol=2e-3)


def test_a_photo_alone_is_enough(predictor):
    assert SHIPPED.stat().st_size < 10e6
    found = predictor.detect(ASTRONAUT)
    face, wall = found.mask[120, 220], found.mask[10, 330]
    assert (face, wall, found.depth_rating) == (True, False, None)
    for flat in (np.full((480, 640), 700), np.zeros((720, 1280), np.uint16)):
        np.testing.assert_array_equal(predictor(ASTRONAUT, flat), found.saliency)


def test_predicting_never_waits_for_numba(tmp_path):
    photo = save(tmp_path / "photo.png", ASTRONAUT)
    assert "numba" not in imported_by("predict", photo, "--out", tmp_path / "maps")


def test_depth_shows_what_colour_hides_whichever_way_it_runs(predictor):
    found = predictor.detect(HIDDEN.rgb, HIDDEN.depth)
    assert overlap(found.mask, HIDDEN.mask) > 0.9 and found.depth_rating > 0.5
    assert overlap(predictor.detect(HIDDEN.rgb).mask, HIDDEN.mask) < 0.3
    np.testing.assert_allclose(
        predictor(HIDDEN.rgb, invert(HIDDEN.depth)), found.saliency, atol=1e-2
    )


def test_false_depth_is_rated_low_and_ignored(predictor):
    noise = np.random.default_rng(0).uniform(1, 2, (512, 512))
    for depth in (noise, HIDDEN.depth):
        found = predictor.detect(ASTRONAUT, depth)
        assert found.depth_rating < 0.5
        assert overlap(found.mask, predictor.detect(ASTRONAUT).mask) > 0.9


@pytest.mark.parametrize(
    "photo", [np.full((48, 64, 3), 200, np.uint8), skimage.data.grass(), skimage.data.brick()]
)
def test_a_scene_with_no_object_gives_an_empty_mask(predictor, photo):
    found = predictor.detect(photo)
    assert not found.mask.any() and not found.cutout[..., 3].any()


def test_the_command_writes_each_output_in_batches(predictor, tmp_path, cli):
    root, out = write_set(tmp_path / "in", "abcd"), tmp_path / "out"
    (root / "RGB/b.jpg").write_bytes(b"no")
    kinds = ["map", "mask", "cutout", "overlay", "ratings"]
    outcome = cli("predict", root, "--out", out, "--batch", 2, "--outputs", *kinds)
    assert (outcome.status, "b.jpg" in outcome.err, "Depth rating" in outcome.out) == (
        2,
        True,
        True,
    )
    ratings = json.loads((out / "depth_ratings.json").read_text())["ratings"]
    assert list(ratings) == ["a", "c", "d"]
    frame = rgbd_jax.images.read_frame(root / "RGB/d.jpg", root / "depth/d.png")
    found = predictor.detect(frame.rgb, frame.depth)
    written = [Image.open(out / part / "d.png") for part in ("", "masks", "cutouts", "overlays")]
    assert [(each.mode, each.size) for each in written] == [
        (m, (64, 48)) for m in ("L", "L", "RGBA", "RGB")
    ]
    expected = [255 * found.saliency, 255 * found.mask, found.cutout, found.overlay]
    assert max(np.abs(np.float32(a) - b).mean() for a, b in zip(written, expected, strict=True)) < 1
    assert ratings["d"] == pytest.approx(found.depth_rating, abs=0.01)
    assert cli("predict", root / "RGB/a.jpg", "--out", out, "--outputs", "ratings").status == 0
    assert json.loads((out / "depth_ratings.json").read_text())["ratings"] == ratings | {"a": None}


def test_outputs_replace_only_our_own(tmp_path, cli):
    photo = save(tmp_path / "photos/a.png", ASTRONAUT[::8, ::8])
    command = ["predict", photo, "--out", tmp_path / "out", "--outputs", "mask"]
    assert [cli(*command).status, cli(*command).status] == [0, 0]
    edited = save(tmp_path / "out/masks/a.png", np.eye(64, dtype=bool)).read_bytes()
    assert "were edited" in cli(*command).err
    assert (tmp_path / "out/masks/a.png").read_bytes() == edited
    (tmp_path / "a.png").symlink_to(photo)
    assert "holds input files" in cli("predict", tmp_path / "a.png", "--out", photo.parent).err


def test_a_local_backbone_works_and_a_damaged_one_is_named(predictor, tmp_path, cli, monkeypatch):
    copy = shutil.copy(locate(DINOV2_REPOSITORY), tmp_path / "dino.safetensors")
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", None)
    command = ["predict", save(tmp_path / "a.png", ASTRONAUT), "--backbone", copy, "--out"]
    assert cli(*command, tmp_path / "out").status == 0
    np.testing.assert_array_equal(
        Image.open(tmp_path / "out/a.png"), np.rint(255 * predictor(ASTRONAUT))
    )
    data = bytearray(copy.read_bytes())
    data[len(data) // 2] ^= 1
    for damaged in (data, data[:-5]):
        copy.write_bytes(damaged)
        outcome = cli(*command, tmp_path / "out")
        assert (outcome.status, "dino.safetensors is damaged" in outcome.err) == (2, True)


def test_fine_tuning_starts_from_the_shipped_weights(tmp_path, cli):
    data = write_set(tmp_path / "mine", "abcdef", ("RGB/{}.jpg", None, "GT/{}.png"))
    options = ["--model", "bpgnet-lite", "--size", 56, "--steps", 3, "--batch", 4]
    local = shutil.copy(locate(DINOV2_REPOSITORY), tmp_path / "dino.safetensors")
    assert (
        cli(
            "train", *options, "--backbone", local, "--data", data, "--out", tmp_path / "run"
        ).status
        == 0
    )
    local.unlink()  # As on another machine.
    before, after = (
        read_weights(p)[0]["params"] for p in (SHIPPED, tmp_path / "run/weights.safetensors")
    )
    moved = jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), before, after))
    assert 0 < max(moved) < 3e-3
    assert rgbd_jax.load(tmp_path / "run")(cv2.resize(ASTRONAUT, (70, 30))).shape == (30, 70)


def test_depth_chooses_between_two_like_objects(predictor):
    rgb = np.hstack([skimage.data.astronaut()[:300, 60:380]] * 2)
    person = predictor.detect(rgb).mask
    for half in (0, 1):
        near = (np.arange(640) // 320 == half) & person
        found = predictor.detect(rgb, 4000 - 1000 * person - 1700 * near)
        assert overlap(found.mask, near) > 0.8


@pytest.mark.parametrize("turn", [np.asarray, lambda picture: picture.swapaxes(0, 1)])
def test_a_long_photo_keeps_its_object(predictor, turn):
    horse = turn(np.pad(turn(~skimage.data.horse()[::2, ::2]), ((0, 0), (400, 1300))))
    photo = np.where(horse[..., None], np.uint8([90, 50, 20]), np.uint8([190, 210, 230]))
    assert overlap(predictor.detect(photo).mask, horse) > 0.85


def test_a_detection_keeps_its_photo(predictor):
    buffer = ASTRONAUT.copy()
    found = predictor.detect(buffer)
    buffer[:] = 0
    np.testing.assert_array_equal(found.cutout[120, 220], [*ASTRONAUT[120, 220], 255])


def test_a_predictor_works_in_a_spawned_worker_and_raises_in_a_forked_one():
    code = """
import jax, multiprocessing, numpy, pytest, rgbd_jax, skimage.data
jax.numpy.ones(3)
with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError):
    pool.apply_async(rgbd_jax.load).get(60)
predictor, photo = rgbd_jax.load(size=196), skimage.data.astronaut()
expected = predictor(photo)
with multiprocessing.get_context("spawn").Pool(1) as pool:
    assert numpy.array_equal(pool.apply(predictor, [photo]), expected) and expected.max() > 0.9
with multiprocessing.get_context("fork").Pool(1) as pool:
    for job in ((predictor, [photo]), (rgbd_jax.load,)):
        with pytest.raises(RuntimeError, match="spawn"):
            pool.apply_async(*job).get(60)
"""
    done = python("-c", code, timeout=300)
    assert done.returncode == 0, done.stderr
