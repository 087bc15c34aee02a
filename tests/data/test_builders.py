import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds

from rgbd_jax import InputError
from rgbd_jax.data import builders, open_splits, survey
from rgbd_jax.data.sources import choose_data
from rgbd_jax.data.tfds import builds
from rgbd_jax.images import normalise_depth
from tests.data.layouts import LAYOUTS, TEST, TRAIN
from tests.support import ROOT, save, scene, write_set


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "built"))


def build(kind, manual_dir, config=None, **options):
    builder = kind(data_dir=builds.data_dir(), config=config)
    builder.download_and_prepare(
        download_config=tfds.download.DownloadConfig(manual_dir=manual_dir, **options)
    )
    return builder


def stems(name):
    return {split.part: [sample.name for sample in split.samples] for split in open_splits(name)}


def fingerprints(data):
    return {split.part: survey(split).fingerprint for split in open_splits(data)}


@pytest.fixture
def manual(tmp_path):
    LAYOUTS["C"](tmp_path / "manual")
    return tmp_path / "manual"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_build_reads_back_as_its_folder(tmp_path, layout):
    LAYOUTS[layout](tmp_path / "files")
    shutil.make_archive(tmp_path / "manual/download", "zip", tmp_path / "files")
    build(builders.Nlpr, tmp_path / "manual")
    assert stems("nlpr") == {"train": TRAIN, "test": TEST}
    assert fingerprints("nlpr") == fingerprints(tmp_path / "files")
    assert open_splits("nlpr")[0].samples[0].read().depth.dtype == (
        np.uint8 if layout in "DGH" else np.uint16
    )


def test_tfds_itself_reads_native_size_and_precision(manual):
    depth = (scene(0)[1][::2, ::2] / 1000).astype(np.float32)
    (manual / f"NLPR/trainset/depth/{TRAIN[0]}.png").unlink()
    np.save(manual / f"NLPR/trainset/depth/{TRAIN[0]}.npy", np.where(depth > 0, depth, np.nan))
    build(builders.Nlpr, manual)
    example = tfds.data_source("nlpr", split="train", data_dir=builds.data_dir())[0]
    np.testing.assert_array_equal(example["depth"], depth)
    np.testing.assert_array_equal(example["mask"][..., 0], scene(0)[2])
    assert (example["image"].shape, example["near"]) == ((48, 64, 3), b"dark")
    turned = normalise_depth(example["depth"], example["near"])
    assert turned.flat[np.where(depth > 0, depth, np.inf).argmin()] == 1


def test_changed_files_are_refused_until_rebuilt(manual):
    build(builders.Nlpr, manual)
    save(manual / f"NLPR/testset/GT/{TEST[0]}.png", scene(7)[2])
    with pytest.raises(InputError, match="stale"):
        open_splits("nlpr")
    build(builders.Nlpr, manual)
    assert fingerprints("nlpr") == fingerprints(manual)


def test_a_partial_build_is_refused_until_rebuilt(manual):
    build(builders.Nlpr, manual, max_examples_per_split=1)
    with pytest.raises(InputError, match="partial"):
        open_splits("nlpr")
    build(builders.Nlpr, manual)
    assert fingerprints("nlpr") == fingerprints(manual)


def test_a_tfrecord_build_gives_the_command_that_makes_it_readable(manual):
    options = builders.Options(name="my_room", near="bright")
    first = builders.RgbdFolder(data_dir=builds.data_dir(), config=options, file_format="tfrecord")
    first.download_and_prepare(download_config=tfds.download.DownloadConfig(manual_dir=manual))
    with pytest.raises(InputError, match="format tfrecord") as refusal:
        open_splits("rgbd_folder/my_room")
    assert shlex.split(str(refusal.value).split("`")[1]) == [
        "tfds", "build", "datasets/rgbd_folder", "--manual_dir", str(manual),
        "--config", json.dumps({"name": "my_room", "near": "bright"}),
        "--data_dir", str(builds.data_dir()),
    ]  # fmt: skip
    build(builders.RgbdFolder, manual, options)
    assert fingerprints("rgbd_folder/my_room") == fingerprints(manual)


def test_a_build_outlives_a_failed_rebuild_and_its_files(manual):
    before = fingerprints(manual)
    build(builders.Nlpr, manual)
    (manual / f"NLPR/testset/RGB/{TEST[0]}.jpg").write_bytes(b"")
    with pytest.raises(InputError, match="is empty"):
        build(builders.Nlpr, manual)
    shutil.rmtree(manual)
    assert fingerprints("nlpr") == before


def test_an_empty_folder_gets_the_tree_and_the_makers(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=r"(?s)train/RGB/.*Peng et al.*https://"):
        build(builders.Nlpr, tmp_path / "empty")


@pytest.mark.parametrize("kind", [builders.Nlpr, builders.RgbdFolder])
def test_an_unsplit_folder_needs_a_list(tmp_path, kind):
    with pytest.raises(InputError, match=r"train\.txt and test\.txt"):
        build(kind, write_set(tmp_path / "set", TRAIN))


def test_one_download_builds_the_papers_protocol(tmp_path):
    root = tmp_path / "manual"
    write_set(root / "TrainDataset", ["000001_left", "000002_left", "0049"], near="bright")
    write_set(root / "TrainDataset", TRAIN, near="dark")
    for seed, folder in enumerate(["NJUD", "NLPR", "DUT-RGBD", "SSB", "LFSD", "DES", "SIP", "SSD"]):
        write_set(root / "TestDataset" / folder, [f"{seed}"], seed=seed)
    for kind in (builders.Nju2k, builders.Nlpr):
        build(kind, root)
    assert choose_data([], [])[2], "without DUT-RGBD, this is the demo"
    for kind in (
        builders.DutRgbd,
        builders.Stere,
        builders.Lfsd,
        builders.Rgbd135,
        builders.Sip,
        builders.Ssd,
    ):
        build(kind, root)
    training, testing, demo = choose_data([], [])
    assert not demo
    assert [[(s.name, s.near) for s in split.samples] for split in training] == [
        [("000001_left", "bright"), ("000002_left", "bright")],
        [(stem, "dark") for stem in TRAIN],
        [("0049", "bright")],
    ]
    assert [split.samples[0].name for split in testing] == list("01234567")
    assert all("non-standard" in split.variant().description for split in training + testing)


def test_a_test_only_set_needs_no_list_and_knows_its_count(tmp_path):
    build(builders.Ssd, write_set(tmp_path / "download", [f"h{n}" for n in range(80)]))
    (split,) = open_splits("ssd")
    assert (split.part, split.variant().usual) == ("test", True)


def test_own_folders_have_names_and_options(manual):
    build(builders.RgbdFolder, manual)
    build(builders.RgbdFolder, manual, builders.Options(name="kitchen", near="bright"))
    assert open_splits("rgbd_folder")[0].samples[0].near == "dark"
    assert open_splits("rgbd_folder/kitchen")[0].samples[0].near == "bright"


def test_a_set_without_depth_builds(tmp_path):
    write_set(tmp_path / "set/train", ["a"], ("RGB/{}.png", None, "GT/{}.png"))
    build(builders.RgbdFolder, tmp_path / "set")
    frame = open_splits("rgbd_folder")[0].samples[0].read()
    assert frame.depth is None
    np.testing.assert_array_equal(frame.rgb, scene(0)[0])


def test_the_demo_scenes_build_without_files():
    build(builders.Scenes, None)
    assert {part: len(names) for part, names in stems("scenes").items()} == {
        "train": 400,
        "test": 48,
    }


def test_every_builder_has_an_entry_file():
    for name in builds.BUILDERS:
        with tfds.core.utils.add_sys_path(ROOT / "datasets"):
            assert (
                tfds.core.community.builder_cls_from_module(f"{name}.{name}_dataset_builder").name
                == name
            )


def test_the_tfds_command_as_the_readme_types_it(manual, tmp_path):
    if not os.environ.get("CI"):
        pytest.importorskip("apache_beam", reason="the tfds extra is not installed")

    def command(folder):
        arguments = [
            Path(sys.executable).with_name("tfds"),
            "build",
            "datasets/nlpr",
            "--manual_dir",
            folder,
        ]
        return subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)

    done = command(manual)
    assert done.returncode == 0, done.stderr
    assert "non-standard" in done.stdout
    assert fingerprints("nlpr") == fingerprints(manual)
    done = command(tmp_path / "missing")
    assert (done.returncode, "Traceback" in done.stderr, "train/RGB/" in done.stderr) == (
        2,
        False,
        True,
    )


def test_the_protocol_refuses_one_download_built_three_times(tmp_path):
    write_set(tmp_path / "set/train", ["0001"])
    for kind in (builders.Nju2k, builders.Nlpr, builders.DutRgbd):
        build(kind, tmp_path / "set")
    with pytest.raises(InputError, match="the same files"):
        choose_data([], [])


def test_a_sets_own_folder_loses_only_other_sets_scenes(tmp_path):
    write_set(tmp_path / "ssd/NLPR/train", [TRAIN[0], f"{TRAIN[0]}_flip", "000001_left"])
    write_set(tmp_path / "ssd/RGBD_for_test", TEST)
    build(builders.Nlpr, tmp_path / "ssd")
    assert stems("nlpr") == {"train": [TRAIN[0], f"{TRAIN[0]}_flip"], "test": TEST}
