import os
from pathlib import Path

import pytest

from rgbd_jax import InputError
from rgbd_jax.data import open_splits
from rgbd_jax.data.discovery.unlabelled import open_photos
from tests.support import write_set

PHOTOS = ("{}.jpg", None, None)


def names(folder):
    return [sample.name for sample in open_photos(Path(folder), None).samples]


@pytest.mark.parametrize("extra", ["test.txt", "broken.zip", "old/broken.zip", "old/RGB/x.txt"])
def test_a_folders_own_photos_are_taken_whatever_lies_around(tmp_path, extra):
    write_set(tmp_path, "ab", PHOTOS)
    write_set(tmp_path / "old", "z")
    (tmp_path / extra).write_text("hello")
    assert names(tmp_path) == ["a", "b"]


def test_a_preview_does_not_hide_the_folders_of_each_role(tmp_path):
    write_set(tmp_path, ["preview"], PHOTOS)
    assert names(write_set(tmp_path, "ab")) == ["a", "b"]


def test_a_listed_scene_that_is_missing_is_a_problem(tmp_path):
    (write_set(tmp_path, "ab") / "test.txt").write_text("a\nb\ngone\n")
    assert "'gone'" in open_photos(tmp_path, None).problems[0]


def test_photos_that_would_share_an_output_are_refused(tmp_path):
    for folder in "ab":
        write_set(tmp_path / folder, "1")
    lines = (f"{folder}/RGB/1.jpg {folder}/depth/1.png {folder}/GT/1.png" for folder in "ab")
    (tmp_path / "test.lst").write_text("\n".join(lines))
    with pytest.raises(InputError, match="same output"):
        names(tmp_path)


@pytest.mark.parametrize(
    "layout",
    [
        ("frame00{}.jpg", "depth00{}.png"),
        ("frame_{}.png", "Depth_{}.png"),
        ("color/{}.png", "aligned_depth_to_color/{}.png"),
        ("rgb/{}.png", "depth_registered/{}.png"),
    ],
)
def test_a_cameras_layouts(tmp_path, layout):
    samples = open_photos(write_set(tmp_path, "12", (*layout, None)), None).samples
    assert [s.files for s in samples] == [
        tuple(str(tmp_path / name.format(number)) for name in layout) for number in "12"
    ]


@pytest.mark.parametrize("kept", ["1", "123"])
@pytest.mark.parametrize(
    "layout",
    [
        ("left00000{}.png", "depth00000{}.png"),
        ("{}.jpg", "{}_depth.png"),
        ("{}.jpg", "{}_depth.jpg"),
        ("{}.jpg", "{}.bmp"),
        ("00{}_left.png", "00{}_disp.png"),
        ("cam0_left_{}.jpg", "cam0_depth_{}.jpg"),
        ("ColorImage{}.png", "DepthImage{}.png"),
    ],
)
def test_a_lost_depth_frame_is_named_and_the_others_stay_depth(tmp_path, layout, kept):
    write_set(tmp_path, "1234", (layout[0], None, None))
    split = open_photos(write_set(tmp_path, kept, (*layout, None)), None)
    assert [s.files for s in split.samples] == [
        tuple(str(tmp_path / name.format(number)) for name in layout) for number in kept
    ]
    assert len(split.problems) == 4 - len(kept)
    assert f"{layout[0].format(4)} has no depth" in split.problems[-1]


@pytest.mark.parametrize("depth", ["depth7.png", "7_depth.jpg", "dog_depth.png"])
def test_depth_that_lost_its_photo_is_no_photo(tmp_path, depth):
    write_set(tmp_path, ["cat"], ("{}.jpg", depth, None))
    assert f"{depth} has no photo" in "".join(open_photos(tmp_path, None).problems)


def test_photos_may_be_called_anything(tmp_path):
    stems = ["beach 2", "depth of field", "depth of field 2", "face", "face_mask", "mask 2"]
    split = open_photos(write_set(tmp_path, stems, PHOTOS), None)
    assert ([s.name for s in split.samples], split.problems) == (stems, [])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.mkdir, "is empty"),
        (lambda path: path.symlink_to("unmounted"), "broken link"),
        (lambda path: (path.mkdir(), (path / "a.raw").touch()), "a.raw is of no kind"),
    ],
)
@pytest.mark.parametrize("masks", ["GT/{}.png", None])
def test_a_depth_folder_that_gives_nothing_is_a_problem(tmp_path, spoil, cause, masks):
    spoil(write_set(tmp_path, "a", ("RGB/{}.jpg", None, masks)) / "depth")
    for split in (open_photos(tmp_path, None), *open_splits(tmp_path)):
        assert len(split.problems) == 1 and cause in split.problems[0]
    assert not open_photos(tmp_path, None, use_depth=False).problems


def test_a_depth_folder_without_access_is_named(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name == "depth":
            raise PermissionError(13, "Permission denied", str(path))
        return real(path)

    write_set(tmp_path, "a")
    monkeypatch.setattr(os, "scandir", scandir)
    with pytest.raises(InputError, match=r"depth cannot be read \(Permission denied"):
        open_splits(tmp_path)


def test_the_photos_of_every_list_are_predicted(tmp_path):
    (write_set(tmp_path, "ab") / "train.csv").write_text("a")
    (tmp_path / "test.csv").write_text("b")
    assert sorted(names(tmp_path)) == ["a", "b"]
