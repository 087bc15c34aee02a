import json
import shutil

import cv2
import numpy as np
import pytest
import safetensors.numpy
import skimage.data
from PIL import Image

import rgbd_jax
from rgbd_jax._util.runs import Run
from rgbd_jax.images.copies import signature
from rgbd_jax.images.frames import read_photo
from rgbd_jax.images.hashes import has_copy, hash_photos
from rgbd_jax.training.config import TrainingConfig
from rgbd_jax.training.jobs import Surveys
from rgbd_jax.training.run_folder import store_origins
from rgbd_jax.weights.files import SHIPPED, read_weights, write_weights
from rgbd_jax.weights.origins import training_data_of, training_data_of_run
from tests.support import ROOT, scene

STORED_V2 = ROOT / "tests/formats/v2/weights.safetensors"  # An export of the run of version 1.
SHIPPED_PHOTOS = 11235  # 10,552 and 699, less the repeats.


@pytest.fixture
def old_run(tmp_path):
    return Run(shutil.copytree(ROOT / "tests/formats/v1/run", tmp_path / "run"))


def test_a_hash_finds_resized_and_mirrored_copies_alone():
    photo, flat = skimage.data.astronaut(), np.zeros((9, 9, 3), np.uint8)
    hashes = hash_photos(np.array([signature(photo), signature(flat)]))
    others = [cv2.resize(photo, (224, 100)), photo[:, ::-1], photo[::-1], skimage.data.cat(), flat]
    found = has_copy(np.array([signature(other.copy()) for other in others]), hashes)
    assert (hashes.shape, found.tolist()) == ((1, 32), [True, True, False, False, False])


def test_stored_weights_of_version_2_predict_and_know_their_photos(old_run):
    saliency = rgbd_jax.load(shutil.copy(STORED_V2, old_run.folder / "new"))(*scene(100)[:2])
    expected = np.asarray(Image.open(ROOT / "tests/formats/v1/map.png")) / 255
    assert np.abs(saliency - expected).mean() < 0.01
    stored = training_data_of(STORED_V2)
    assert stored.fingerprint == old_run.read()["data"]["fingerprint"]
    assert has_copy(old_run.read_signatures(), stored.hashes).all()
    np.testing.assert_array_equal(stored.hashes, training_data_of(old_run.folder).hashes)


def test_weights_hold_32_bytes_a_photo_and_no_thumbnail(trained):
    tensors = safetensors.numpy.load_file(trained / "weights.safetensors")
    others = [t for name, t in tensors.items() if not name.startswith(("params/", "batch_stats/"))]
    assert [(tensor.dtype, tensor.shape) for tensor in others] == [(np.uint8, (24, 32))]


def test_a_file_takes_nothing_from_a_run_that_it_only_lies_in(old_run, trained, tmp_path):
    variables, description = read_weights(trained / "weights.safetensors")
    write_weights(stranger := old_run.folder / "stranger.safetensors", variables, description)
    assert training_data_of(stranger) is None
    assert len(training_data_of(shutil.copy(old_run.weights, old_run.folder / "best")).hashes) == 3
    assert training_data_of(shutil.copy(old_run.weights, tmp_path)) is None
    assert training_data_of(stranger.replace(old_run.weights)) is None


def test_any_copy_of_the_shipped_weights_knows_their_photos(tmp_path):
    for weights in (None, "shipped", shutil.copy(SHIPPED, tmp_path / "copy")):
        assert len(training_data_of(weights).hashes) == SHIPPED_PHOTOS


def test_the_shipped_weights_know_nlprs_training_split(shared):
    for part, expected in (("train", True), ("test", False)):
        photos = sorted((shared / "nlpr_model_labelled" / part / "RGB").iterdir())[::40]
        signatures = np.array([signature(read_photo(photo)) for photo in photos])
        assert set(has_copy(signatures, training_data_of("shipped").hashes)) == {expected}


@pytest.mark.parametrize(("init", "count"), [("shipped", SHIPPED_PHOTOS), (str(STORED_V2), 3)])
def test_init_passes_its_hashes_on(init, count, old_run):
    old_run.signatures.unlink()
    store_origins(old_run, Surveys([], [], []), None, TrainingConfig(init=init))
    assert len(training_data_of_run(old_run).hashes) == count


def test_an_old_run_that_began_from_the_shipped_weights_knows_their_photos(old_run):
    record = json.loads(old_run.record.read_text())
    record["settings"]["init"] = "shipped"
    old_run.write(record)
    assert len(training_data_of(old_run.folder).hashes) == SHIPPED_PHOTOS + 3
