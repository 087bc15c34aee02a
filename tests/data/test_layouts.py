import shutil
import unicodedata
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rgbd_jax import InputError
from rgbd_jax.data import open_splits
from rgbd_jax.data.discovery.pairing import pair
from rgbd_jax.data.sources import training_splits
from rgbd_jax.images import File
from tests.data.layouts import LAYOUTS, TEST, TRAIN
from tests.support import save, scene, write_set


def stems(splits):
    assert not [problem for split in splits for problem in split.problems]
    return {split.part: [sample.name for sample in split.samples] for split in splits}


@pytest.mark.parametrize("packing", ["folder", "zip", "zip in a folder"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_scenes(tmp_path, layout, packing):
    root = tmp_path / "download"
    LAYOUTS[layout](root / "some" / "nesting")
    if packing != "folder":
        archive = shutil.make_archive(tmp_path / "manual" / "set", "zip", root)
        root = archive if packing == "zip" else tmp_path / "manual"
    splits = open_splits(root)
    assert stems(splits) == {"train": TRAIN, "test": TEST}
    for split in splits:
        for index, sample in enumerate(split.samples):
            rgb, depth, mask = scene(index + 100 * (split.part == "test"))
            frame = sample.read()
            np.testing.assert_array_equal(frame.mask, mask > 0)
            assert np.abs(frame.rgb - rgb.astype(int)).mean() < 8
            assert np.corrcoef(frame.depth.ravel(), depth.ravel())[0, 1] > 0.95


def test_names_as_users_have_them(tmp_path):
    rgb, depth, mask = scene(0)
    decomposed = unicodedata.normalize("NFD", "Café 1")
    for name, pixels in {
        "Rgb/Café 1.JPG": rgb, "DEPTH/café 1_Depth.PNG": depth, f"gt/{decomposed}_GT.png": mask,
        "Rgb/v1.2.jpeg": rgb, "DEPTH/v1.2.png": depth, "gt/v1.2.png": mask,
        "Rgb/v1.2_mask.jpg": rgb, "DEPTH/v1.2_mask.png": depth, "gt/v1.2_mask.png": 0 * mask,
    }.items():  # fmt: skip
        save(tmp_path / name, pixels)
    for stray in ("Rgb/Thumbs.db", "Rgb/._x.jpg", "gt/.DS_Store", "__MACOSX/Rgb/x.jpg"):
        (tmp_path / stray).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / stray).write_bytes(b"junk")
    (split,) = open_splits(tmp_path)
    assert stems([split]) == {None: ["Café 1", "v1.2", "v1.2_mask"]}
    assert [sample.read().mask.any() for sample in split.samples] == [True, True, False]


@given(
    st.permutations([f"{n}" for n in (1, 2, 10, 11, 100)]),
    st.sampled_from(["", "_depth", "-Depth"]),
)
def test_pairing_ignores_order(order, suffix):
    photos = [File(f"{stem}.jpg") for stem in sorted(order)]
    groups = pair({"photo": photos, "depth": [File(f"{stem}{suffix}.png") for stem in order]})
    assert [(g.get("photo").name, g.get("depth").name) for g in groups] == [
        (f"{stem}.jpg", f"{stem}{suffix}.png") for stem in sorted(order)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "a 1\nb.2\n",
        "\ufeffa 1\r\n\r\n  b.2  \r\n",
        "A 1.jpg\nb.2.png",
        "/old/RGB/a 1.jpg\nC:\\data\\GT\\b.2_gt.png\n",
        "RGB/a 1.jpg depth/a 1.png\nRGB/b.2.jpg\tdepth/b.2.png\n",
        "/o/RGB/a 1.jpg /o/depth/a 1.png /o/GT/a 1.png\r\nRGB/b.2.jpg depth/b.2.png GT/b.2.png",
        '"a 1"\n"b.2"\na 1\n',
    ],
)
def test_lists_as_users_save_them(tmp_path, text):
    write_set(tmp_path, ["a 1", "b.2", "c"])
    (tmp_path / "train.txt").write_bytes(text.encode())
    (tmp_path / "test.txt").write_text("c")
    assert stems(open_splits(tmp_path)) == {"train": ["a 1", "b.2"], "test": ["c"]}


def test_a_list_with_a_missing_or_shared_stem_is_a_problem(tmp_path):
    write_set(tmp_path, ["a", "b"])
    (tmp_path / "train.txt").write_text("a\nb\nz\n")
    (tmp_path / "test.txt").write_text("b\n")
    problems = "\n".join(problem for split in open_splits(tmp_path) for problem in split.problems)
    assert "lists 'z', which has no files" in problems
    assert "both list 'b'" in problems


def test_what_is_left_out_is_named(tmp_path, cli):
    write_set(tmp_path / "set", ["a", "b"])
    save(tmp_path / "set/contour/a.png", scene(0)[2])
    (tmp_path / "set/RGB/c.cr2").write_bytes(b"raw")
    (tmp_path / "set/train.txt").write_text("a")
    outcome = cli("audit", tmp_path / "set", "--out", tmp_path / "audit")
    assert outcome.status == 0
    assert all(word in outcome.err for word in ("contour", "c.cr2", "'b'"))


@pytest.mark.parametrize(
    "entry", ["../x.jpg", "/x.jpg", "RGB/../../x.jpg", "..\\x.jpg", "C:\\x.jpg"]
)
def test_a_zip_entry_may_not_leave_its_folder(tmp_path, entry):
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr(entry, b"")
    with pytest.raises(InputError, match="leaves its folder"):
        open_splits(tmp_path / "set.zip")


def test_training_never_takes_a_test_split_unasked(tmp_path):
    write_set(tmp_path / "test", ["a"])
    with pytest.raises(InputError, match="no train split"):
        training_splits([tmp_path])
    (train,), tests = training_splits([tmp_path / "test"])
    assert (len(train.samples), tests) == (1, [])


def test_every_bad_file_is_listed_before_training(tmp_path, cli):
    root = write_set(tmp_path / "set", list("abcdefg"))
    rgb, depth, _ = scene(0)
    (root / "RGB/a.jpg").write_bytes((root / "RGB/a.jpg").read_bytes()[:900])
    save(root / "depth/b.png", rgb)
    save(root / "depth/c.png", depth.T)
    (root / "depth/d.png").unlink()
    save(root / "RGB/E.png", rgb)
    (root / "RGB/f.jpg").unlink()
    outcome = cli("train", "--data", root, "--out", tmp_path / "run")
    assert outcome.status == 2
    for expected in (
        "6 problems", "a.jpg is truncated", "b.png is a colourised", "c.png is 48x64",
        "d.jpg has no depth", "e.jpg are 2 photo files", "f.png has no photo",
    ):  # fmt: skip
        assert expected in outcome.err
    assert not (tmp_path / "run").exists()


def test_the_columns_of_a_list_are_known_by_their_names(tmp_path):
    write_set(tmp_path, ["a"])
    (tmp_path / "train.lst").write_text("RGB/a.jpg GT/a.png depth/a.png")
    np.testing.assert_array_equal(open_splits(tmp_path)[0].samples[0].read().depth, scene(0)[1])
    shutil.copy(tmp_path / "train.lst", tmp_path / "test.lst")
    assert "both list 'a'" in open_splits(tmp_path)[1].problems[0]


def test_archives_of_each_role_and_archives_unpacked_in_place(tmp_path):
    root = write_set(tmp_path / "set", ["a", "b"])
    for role in ("RGB", "depth", "GT"):
        shutil.make_archive(tmp_path / "zipped" / role, "zip", root, role)
    shutil.move(shutil.make_archive(tmp_path / "download", "zip", root), root)
    (root / "train_log.txt").write_text("epoch 1")
    for folder in (tmp_path / "zipped", root):
        (split,) = open_splits(folder)
        assert stems([split]) == {None: ["a", "b"]}


@pytest.mark.parametrize("name", ["my_stereo_rig", "scans-dec-2026", "DES"])
def test_a_folder_trains_whatever_it_is_called(tmp_path, name):
    (split,), _ = training_splits([write_set(tmp_path / name, ["a"])])
    assert split.benchmark == ("rgbd135" if name == "DES" else None)


def test_a_half_unpacked_zip_hides_nothing(tmp_path):
    root = write_set(tmp_path / "set", "ab")
    shutil.move(shutil.make_archive(tmp_path / "download", "zip", root), root)
    for path in root.glob("*/b.*"):
        path.unlink()
    with pytest.raises(InputError, match="partly unpacked"):
        open_splits(root)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_names_in_a_zip_that_does_not_say_its_encoding(tmp_path, encoding):
    path, name = tmp_path / "set.zip", "café.jpg".encode(encoding)
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(save(tmp_path / "p.jpg", scene(0)[0]), "x" * len(name))
    path.write_bytes(path.read_bytes().replace(b"x" * len(name), name))
    (sample,) = open_splits(path)[0].samples
    assert (sample.name, sample.read().rgb.shape) == ("café", (48, 64, 3))


def test_an_empty_depth_folder_in_a_zip_is_a_problem(tmp_path):
    (write_set(tmp_path / "set", "a", ("RGB/{}.jpg", None, "GT/{}.png")) / "depth").mkdir()
    (split,) = open_splits(shutil.make_archive(tmp_path / "set", "zip", tmp_path / "set"))
    assert "depth/ is empty" in split.problems[0]


@pytest.mark.parametrize("kinds", [["Class"], ["Object"], ["Class", "Object"]])
def test_a_voc_export(tmp_path, kinds, caplog):
    write_set(tmp_path, "abcd", ("JPEGImages/{}.jpg", None, None))
    write_set(tmp_path, "abc", ("SegmentationClassVisualization/{}.jpg", None, None))
    for kind in kinds:
        write_set(tmp_path, "abc", (None, None, f"Segmentation{kind}/{{}}.png"))
    for name, text in {
        "ImageSets/Segmentation/train.txt": "a\nb", "ImageSets/Segmentation/val.txt": "c",
        "ImageSets/Segmentation/trainval.txt": "a\nb\nc", "ImageSets/Main/train.txt": "c\nd",
        "Annotations/a.xml": "<annotation/>", "labelmap.txt": "cat",
    }.items():  # fmt: skip
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    splits = open_splits(tmp_path)
    assert stems(splits) == {"train": ["a", "b"], "val": ["c"]}
    assert splits[1].samples[0].files[1:] == (f"{tmp_path}/Segmentation{kinds[0]}/c.png",)
    for word in ("Visualization", "trainval.txt", "Main", "a.xml", "labelmap", "'d'", *kinds[1:]):
        assert word in caplog.text
