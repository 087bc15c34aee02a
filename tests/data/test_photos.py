from pathlib import Path

import pytest

from rgbd_jax import InputError
from rgbd_jax.data.photos import open_photos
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
