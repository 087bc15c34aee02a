"""What earlier releases stored must open whole. Never make the samples anew: add a folder."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import rgbd_jax
from rgbd_jax.data import open_splits
from tests.support import ROOT, scene


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/formats/v1", tmp_path / "v1")


@pytest.mark.parametrize("source", ["weights", "checkpoint"])
def test_a_run_with_its_exemplars_predicts_as_it_did(stored, source):
    if source == "checkpoint":
        (stored / "run/weights.safetensors").unlink()
    saliency = rgbd_jax.load(stored / "run")(*scene(100)[:2])
    expected = np.asarray(Image.open(stored / "map.png")) / 255
    assert np.abs(saliency - expected).mean() < 0.01 < expected.std()


def test_a_built_dataset_gives_its_scenes(stored):
    splits = {split.part: split.samples for split in open_splits(stored / "built/nlpr")}
    assert [sample.name for sample in splits["train"]] == ["a", "b", "c"]
    frame, (_, depth, mask) = splits["test"][0].read(), scene(100)
    np.testing.assert_array_equal(frame.depth, depth)
    np.testing.assert_array_equal(frame.mask, mask > 0)


def test_ratings_are_added_to(stored, dataset, cli):
    cli("predict", dataset / "test/RGB/b0.jpg", "--outputs", "ratings", "--out", stored)
    ratings = json.loads((stored / "depth_ratings.json").read_text())["ratings"]
    assert ratings == {"a": 0.5, "b0": None}


def test_results_and_audits_keep_their_keys(stored, trained, dataset, tmp_path, cli):
    cli("audit", dataset, "--out", tmp_path)
    pairs = {"run/results.json": trained / "results.json", "audit.json": tmp_path / "audit.json"}
    for name, path in pairs.items():
        old, new = (json.loads(each.read_text()) for each in (stored / name, path))
        assert old.keys() <= new.keys()
        assert new["format_version"] == {"audit.json": 2}.get(name, old["format_version"])


@pytest.mark.parametrize(
    ("record", "folder", "read"),
    [
        ("run/run.json", "run", rgbd_jax.load),
        ("run/exemplars/database.json", "run", rgbd_jax.load),
        ("built/nlpr/1.0.0/metadata.json", "built/nlpr", open_splits),
    ],
)
def test_a_newer_version_is_refused(stored, record, folder, read):
    (stored / "run/weights.safetensors").unlink()
    fields = json.loads((stored / record).read_text())
    (stored / record).write_text(json.dumps(fields | {"format_version": 99}))
    with pytest.raises(rgbd_jax.InputError, match="Upgrade rgbd-jax"):
        read(stored / folder)
