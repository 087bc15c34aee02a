"""Depth+ through the command, the TFDS builder and training."""

import json
import shutil

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

import rgbd_jax
from rgbd_jax.data import builders, open_splits
from rgbd_jax.data.exemplars import find_exemplars
from rgbd_jax.data.tfds import builds
from rgbd_jax.data.tfds.depth_plus import DepthPlus
from rgbd_jax.images import resize
from rgbd_jax.transfer import cache
from tests.data.test_builders import build
from tests.support import TINY, imported_by, save, scene, write_set


@pytest.fixture
def small(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "built"))
    write_set(tmp_path / "set/train", list("abcd"))
    write_set(tmp_path / "set/test", list("xy"), seed=100)
    return tmp_path / "set"


def maps(folder):
    return {path.stem: np.asarray(Image.open(path)) for path in folder.glob("*.png")}


def forbid_estimating(monkeypatch):
    monkeypatch.setattr(cache, "estimate", lambda *_: pytest.fail("this should have been cached"))


def test_it_raises_the_object_without_depth_or_jax(small, tmp_path):
    options = ["--database", small, "--out", tmp_path / "out", "--stages"]
    assert "jax" not in imported_by("depth-plus", small / "test/RGB", *options)
    written = maps(tmp_path / "out")
    for seed, stem in enumerate("xy", 100):
        mask = scene(seed)[2] > 0
        assert (written[stem].shape, written[stem].dtype) == ((48, 64), np.uint8)
        assert written[stem][mask].mean() > written[stem][~mask].mean() + 40
    assert maps(tmp_path / "out/stages").keys() == {"x", "y"}


def test_workers_change_nothing_and_finished_photos_are_kept(small, tmp_path, cli, monkeypatch):
    def run(name, *options):
        assert (
            cli(
                "depth-plus",
                small / "test",
                "--database",
                small,
                "--out",
                tmp_path / name,
                *options,
            ).status
            == 0
        )
        return maps(tmp_path / name)

    expected = run("one", "--workers", 1)
    monkeypatch.setenv("RGBD_JAX_CACHE", str(tmp_path / "cache"))
    np.testing.assert_equal(run("three", "--workers", 3), expected)
    next((tmp_path / "cache/depth_plus").rglob("*.npz")).write_bytes(b"PK\3\4 cut short")
    np.testing.assert_equal(run("damaged"), expected)
    forbid_estimating(monkeypatch)
    np.testing.assert_equal(run("resumed"), expected)


def test_the_database_follows_its_training_files(small):
    before = find_exemplars([str(small)])
    assert before.names == tuple("abcd")
    save(small / "train/GT/a.png", 0 * scene(0)[2])
    after = find_exemplars([str(small)])
    assert (before.scene(0).mask.any(), after.scene(0).mask.any()) == (True, False)


def test_the_builder_shares_the_commands_cache(small, tmp_path, cli, monkeypatch):
    for part in ("train", "test"):
        cli("depth-plus", small / part, "--database", small, "--out", tmp_path / part)
    build(builders.Nlpr, small)
    build(builders.Sip, shutil.copytree(small / "test", tmp_path / "people"))
    forbid_estimating(monkeypatch)  # So the test-only set, too, draws on the training split alone.
    for config, part in (("nlpr", "train"), ("nlpr", "test"), ("sip", "test")):
        build(DepthPlus, None, config)
        examples = tfds.data_source(f"depth_plus/{config}", split=part, data_dir=builds.data_dir())
        found = {example["name"].decode(): example["depth_plus"][..., 0] for example in examples}
        np.testing.assert_equal(found, maps(tmp_path / part))
        assert {examples[0][key].shape for key in ("depth_minus", "coarse_saliency")} == {
            (48, 64, 1)
        }
    assert "--depth-plus" in cli("train", "--data", "depth_plus/nlpr").err
    save(small / "train/GT/a.png", 0 * scene(0)[2])
    build(builders.Nlpr, small)
    with pytest.raises(rgbd_jax.InputError, match="stale"):
        open_splits("depth_plus/sip")


def test_the_builder_needs_training_data(small):
    with pytest.raises(rgbd_jax.InputError, match="tfds build datasets/sip"):
        build(DepthPlus, None, "sip")
    build(builders.Sip, small / "test")
    with pytest.raises(rgbd_jax.InputError, match="no training split"):
        build(DepthPlus, None, "sip")


def test_a_run_on_depth_plus_moves_and_needs_no_depth(small, tmp_path, cli, monkeypatch):
    shutil.rmtree(small / "test/depth")
    options = [*TINY, "--model", "dgrnet", "--steps", 2, "--depth-plus"]
    assert cli("train", *options, "--data", small, "--out", tmp_path / "run").status == 0
    cli("depth-plus", small / "train", "--database", tmp_path / "run", "--out", tmp_path / "plus")
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    monkeypatch.setenv("RGBD_JAX_CACHE", str(tmp_path / "empty"))
    assert (
        "estimate their depth"
        in cli("predict", small / "test", "--weights", moved, "--out", tmp_path / "maps").out
    )
    cli("eval", "--pred", tmp_path / "maps", "--gt", small, "--json", tmp_path / "r.json")
    saved, direct = (
        json.loads(path.read_text()) for path in (tmp_path / "r.json", moved / "results.json")
    )
    assert saved["mae"] == direct["mae"]
    shown = np.asarray(Image.open(moved / "samples/step_0000001.png"))[2:130, 134:262, 0]
    plus = [resize(part, shown.shape) for part in maps(tmp_path / "plus").values()]
    flipped = [
        part[::rows, ::columns].ravel() for part in plus for rows in (1, -1) for columns in (1, -1)
    ]
    assert np.corrcoef(shown.ravel(), flipped)[0, 1:].max() > 0.98, "the net was fed Depth+"
    shutil.rmtree(moved / "exemplars")
    with pytest.raises(rgbd_jax.InputError, match="exemplars is missing"):
        rgbd_jax.load(moved)


def test_test_scenes_are_refused_as_exemplars(small, tmp_path, cli):
    options = ["--depth-plus", "--database", small / "train", small / "test"]
    outcome = cli("train", *options, "--data", small, "--out", tmp_path / "run")
    assert (outcome.status, "masks would leak" in outcome.err) == (2, True)


def test_every_photo_gets_a_map_also_when_it_becomes_the_sets_depth(small, tmp_path, cli):
    for seed, name in enumerate(["face", "face_mask", "one", "two"], 50):
        save(tmp_path / f"new/RGB/{name}.jpg", scene(seed)[0])
    for _ in range(2):
        assert (
            cli(
                "depth-plus",
                tmp_path / "new/RGB",
                "--database",
                small,
                "--out",
                tmp_path / "new/depth",
            ).status
            == 0
        )
    assert maps(tmp_path / "new/depth").keys() == {"face", "face_mask", "one", "two"}
