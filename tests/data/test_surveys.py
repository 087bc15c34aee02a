import json
import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from rgbd_jax import InputError
from rgbd_jax.data import open_splits, survey
from rgbd_jax.data.audit.surveys import check
from rgbd_jax.data.augmenting import flips
from rgbd_jax.data.benchmarks import identify
from rgbd_jax.data.pipeline import stream_batches
from rgbd_jax.data.sources import choose_data
from rgbd_jax.data.spool import Spool
from rgbd_jax.data.subsets import draw_split
from rgbd_jax.data.synthetic.scenes import generate_scene, scene_splits
from rgbd_jax.images import normalise_depth
from tests.support import save, scene, write_set


def nears(root, near=None):
    return [sample.near for sample in survey(open_splits(root)[0], near).split.samples]


@pytest.mark.parametrize("near", ["dark", "bright"])
def test_polarity_is_measured_and_can_be_overridden(tmp_path, near):
    write_set(tmp_path, list("abc"), near=near)
    assert nears(tmp_path) == [near] * 3
    assert nears(tmp_path, "dark") == ["dark"] * 3


@pytest.mark.parametrize("majority", [4, 20])
def test_a_merged_folder_is_measured_by_name_pattern(tmp_path, majority):
    write_set(tmp_path, [f"{n:06}_left" for n in range(majority)], near="bright")
    write_set(tmp_path, [f"9_01-02-0{n}" for n in range(3)], near="dark")
    assert nears(tmp_path) == ["bright"] * majority + ["dark"] * 3


def test_single_images_are_never_flipped(tmp_path):
    write_set(tmp_path, [f"{n}" for n in range(8)] + ["cat"], near="dark")
    write_set(tmp_path, ["9", "dog"], near="bright")
    assert set(nears(tmp_path)) == {"dark"}


def test_a_folder_of_both_polarities_under_one_pattern_is_refused(tmp_path):
    write_set(tmp_path, ["1", "2", "3"], near="dark")
    write_set(tmp_path, ["4", "5", "6"], near="bright")
    with pytest.raises(InputError, match=r"unclear.*near=.dark"):
        check(open_splits(tmp_path), None, roles=("depth",), needs_polarity=True)


def test_a_source_without_depth_suits_only_what_needs_none(tmp_path):
    splits = open_splits(write_set(tmp_path, ["a"], ("RGB/{}.jpg", None, "GT/{}.png")))
    assert (
        check(splits, None, roles=("mask",), needs_polarity=False)[0].split.samples[0].read().depth
        is None
    )
    with pytest.raises(InputError, match="has no depth files"):
        check(splits, None, roles=("depth",), needs_polarity=False)


def test_the_fingerprint_follows_the_pixels_and_not_the_place(tmp_path):
    def fingerprint(root):
        return survey(open_splits(root)[0]).fingerprint

    root = write_set(tmp_path / "set", ["a", "b"])
    before = fingerprint(root)
    assert fingerprint(shutil.make_archive(tmp_path / "moved", "zip", root)) == before
    save(root / "GT/a.png", scene(9)[2])
    assert fingerprint(root) != before


def test_the_audit_reports_each_finding(tmp_path, cli):
    root = tmp_path / "set"
    write_set(root / "train", ["x1", "x2", "x3"], near="dark")
    write_set(root / "train", ["y1", "y2", "y3"], seed=2, near="bright")  # y1 is x3.
    write_set(root / "test", ["t1", "t2"], seed=50)
    save(
        root / "test/RGB/t1.jpg",
        Image.open(root / "train/RGB/x1.jpg").resize((128, 96)),
        quality=70,
    )
    save(root / "test/GT/t2.png", np.zeros((48, 64), bool))
    save(root / "test/depth/t2.png", np.repeat(np.uint16([0, 9, 9, 9]), 12)[:, None].repeat(64, 1))
    save(root / "test/GT/orphan.png", scene(0)[2])
    outcome = cli("audit", root, "--out", tmp_path / "audit")
    assert (outcome.status, "orphan.png has no photo" in outcome.err) == (2, True)
    assert "opposite polarity" in outcome.out
    findings = json.loads((tmp_path / "audit/audit.json").read_text())
    test, train = findings["splits"]
    assert (test["count"], train["count"]) == (2, 6)
    assert test["size_mismatches"] == {"depth": ["t1"], "mask": ["t1"]}
    assert test["encodings"]["mask"] == {"PNG L": 1, "PNG 1": 1}
    assert (test["empty_masks"], test["hole_share"]["max"]) == (["t2"], 0.25)
    assert [source["near"] for source in train["polarity"]] == ["dark", "bright"]
    assert findings["duplicates"] == [
        {"set/test": [f"{root}/test/RGB/t1.jpg"], "set/train": [f"{root}/train/RGB/x1.jpg"]},
        {"set/train": [f"{root}/train/RGB/x3.jpg", f"{root}/train/RGB/y1.jpg"]},
    ]
    assert "across set/test and set/train: 2 photos in 1 group(s)" in outcome.out
    assert np.asarray(Image.open(tmp_path / "audit/contact_sheet.png")).std() > 30


def test_batches_cover_each_epoch_flip_together_and_resume():
    ramp = np.arange(4, dtype=np.float32).reshape(2, 2, 1) / 8

    def take(count, invert_depth=False, **options):
        augment = flips(vertically=True, invert_depth=invert_depth)
        stream = stream_batches(
            range(6), lambda _: {"depth": ramp, "mask": ramp}, augment, size=3, seed=1, **options
        )
        return [next(stream) for _ in range(count)]

    first = take(12)
    epochs = np.reshape([batch["index"] for batch in first], (6, 6))
    assert (np.sort(epochs) == range(6)).all()
    assert len(set(map(tuple, epochs))) > 1
    assert all((batch["depth"] == batch["mask"]).all() for batch in first)
    assert len({mask.tobytes() for batch in first for mask in batch["mask"]}) == 4
    np.testing.assert_equal(take(4, start=5), first[5:9])
    np.testing.assert_equal(
        take(2, part=slice(1, 3)), [{k: v[1:] for k, v in batch.items()} for batch in first[:2]]
    )
    inverted = [
        depth.min() > 0.5 for batch in take(12, invert_depth=True) for depth in batch["depth"]
    ]
    assert 8 < sum(inverted) < 28


def test_a_sample_is_prepared_once_and_kept_out_of_memory():
    calls = []

    def prepare(index):
        calls.append(index)
        return {"big": np.full((500, 500), index, np.float32), "small": np.array(index)}

    spool = Spool(prepare)
    tracemalloc.start()
    for index in [*range(20), *range(20)]:
        assert spool[index]["big"][-1, -1] == spool[index]["small"] == index
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (calls, peak < 4e6) == (list(range(20)), True)


def test_a_drawn_split_is_seeded_and_loses_nothing():
    def draw(seed):
        parts = draw_split(scene_splits(), 100, seed)
        return [[sample.name for split in part for sample in split.samples] for part in parts]

    train, test = draw(0)
    assert (len(train), len(test), len({*train, *test})) == (100, 348, 448)
    assert draw(0)[0] == train != draw(1)[0]


def test_a_draw_never_takes_from_a_named_test_set(dataset):
    training, testing, _ = choose_data([str(dataset)], [str(dataset / "test")], sample=20)
    assert {sample.name[0] for split in training for sample in split.samples} == {"a"}
    assert [len(split.samples) for split in testing] == [4, 6]


def test_each_modality_fails_in_some_generated_scenes():
    def contrasts(kind):
        frames = [generate_scene(seed, kind) for seed in range(10)]
        parts = [(f.rgb / 255, normalise_depth(f.depth), f.mask) for f in frames]
        return np.mean(
            [[np.abs(x[m].mean(0) - x[~m].mean(0)).max() for x in xs] for *xs, m in parts], 0
        )

    assert (contrasts("plain") > 0.3).all()
    assert (contrasts("colour-fails") < 0.15).tolist() == [True, False]
    assert (contrasts("depth-fails") < 0.15).tolist() == [False, True]


@pytest.mark.parametrize(
    ("folder", "count", "near"),
    [
        ("nlpr_model_labelled/train", 699, "dark"),
        ("nlpr_model_labelled/test", 200, "dark"),
        ("labelled/NJU2K", 18, "bright"),
        ("labelled/DUT-RGBD", 7, "bright"),
        ("labelled/DES", 5, "dark"),
        ("labelled/SSD", 3, "dark"),
    ],
)
def test_real_sets_load(shared, folder, count, near):
    assert nears(shared / folder) == [near] * count


def test_real_sensor_files_load(shared):
    surveys = [survey(split) for split in open_splits(shared / "sensors")]
    assert [(len(found.facts), found.split.problems) for found in surveys] == [(1, [])] * 4
    for found in surveys:
        frame = found.split.samples[0].read()
        depth = normalise_depth(frame.depth, "dark")
        assert (depth.min(), depth.max(), depth.shape) == (0, 1, frame.rgb.shape[:2])
        assert frame.depth.itemsize > 1


@pytest.mark.parametrize("name", ["nlpr_train", "nlpr_test", "nju2k_train", "nju2k_test"])
def test_the_usual_splits_are_recognised(shared, name):
    stems = (shared / f"splits/{name}.txt").read_text().split()
    benchmark, part = name.split("_")
    found = identify(stems[::-1], None, None)
    assert (found.benchmark, found.split, found.usual) == (benchmark, part, True)
    assert not identify([*stems[1:], "other"], benchmark, part).usual


def test_a_renumbered_merge_is_told_apart_by_its_encodings(tmp_path):
    write_set(tmp_path, [f"{n:02}" for n in range(12)], near="dark")
    write_set(
        tmp_path, ["20", "21", "22"], ("RGB/{}.jpg", "depth/{}.jpg", "GT/{}.png"), near="bright"
    )
    assert nears(tmp_path) == ["dark"] * 12 + ["bright"] * 3


@pytest.mark.parametrize(("folder", "expected"), [("SSD", "dark"), ("mine", None)])
def test_a_usual_split_is_settled_by_a_noisier_vote(tmp_path, folder, expected):
    write_set(tmp_path / folder, [f"{n}" for n in range(54)], near="dark")
    write_set(tmp_path / folder, [f"{n}" for n in range(54, 80)], near="bright")
    assert set(nears(tmp_path / folder)) == {expected}


def test_a_path_spelled_twice_is_one_set(dataset, monkeypatch):
    monkeypatch.chdir(dataset.parent)
    training, testing, _ = choose_data(["toy", str(dataset)], ["toy/train/../test"])
    assert [len(split.samples) for split in training + testing] == [24, 6]
    training, testing, _ = choose_data(["toy", f"{dataset}/"], [str(dataset / "test")], sample=20)
    drawn, scored = (
        [s.name for each in part for s in each.samples] for part in (training, testing)
    )
    assert (len(drawn), len(scored), len({*drawn, *scored})) == (20, 10, 30)
    assert all(name.startswith("a") for name in drawn)


def test_a_stray_file_in_a_merged_folder_is_not_flipped_by_its_own_mask(tmp_path):
    write_set(tmp_path, ["a1", "a2", "a3", "odd"])
    write_set(tmp_path, ["1_left", "2_left", "3_left"], near="bright")
    found = {s.name: s.near for s in survey(open_splits(tmp_path)[0]).split.samples}
    assert (found["a1"], found["1_left"], found["odd"]) == ("dark", "bright", None)
