"""What `predict` replaces, keeps and names."""

import json
import shutil
import threading
import time

import numpy as np
import pytest
from PIL import Image, ImageCms

from rgbd_jax._util.parallel import PIXELS_AT_ONCE, thread_map
from tests.support import ROOT, save, scene, write_set

RGB, DEPTH, MASK = scene(0)


@pytest.fixture
def predict(cli, trained, tmp_path):
    def run(source, *kinds, out="out"):
        options = ["--weights", trained, "--out", tmp_path / out, "--outputs", *(kinds or ["map"])]
        return cli("predict", tmp_path / source, *options)

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", ["map", "cutout", "ratings"])
def test_a_namesake_from_another_path_replaces_nothing(predict, tmp_path, kind):
    for seed, day in enumerate(("monday", "tuesday")):
        write_set(tmp_path / day, "a", seed=seed)
    assert predict("monday", kind).status == 0
    before = contents(tmp_path / "out")
    refused = predict("tuesday", kind)
    assert (refused.status, "another path" in refused.err) == (2, True)
    assert contents(tmp_path / "out") == before
    assert not any(b"monday" in data for data in before.values())
    assert predict("tuesday/../monday", kind).status == 0


def test_a_map_does_not_replace_a_mask(predict, tmp_path):
    write_set(tmp_path / "in", "a")
    assert predict("in", "mask").status == 0
    assert "another kind of output" in predict("in", out="out/masks").err


def test_an_output_of_the_first_release_is_replaced(predict, tmp_path):
    write_set(tmp_path / "in", "a")
    png = save(tmp_path / "out/a.png", MASK).read_bytes()
    (tmp_path / "out/a.png").write_bytes(old := png[:33] + b"\0\0\0\0rgBD\0\0\0\0" + png[33:])
    shutil.copy(ROOT / "tests/formats/v1/depth_ratings.json", tmp_path / "out")
    assert predict("in", "map", "ratings").status == 0
    assert (tmp_path / "out/a.png").read_bytes() != old


@pytest.mark.parametrize("name", ["a.png", "depth_ratings.json"])
def test_a_users_small_file_is_kept(predict, tmp_path, name):
    write_set(tmp_path / "in", "a")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text(json.dumps({"mine": 1}))
    before = contents(tmp_path / "out")
    assert (predict("in", "map", "ratings").status, contents(tmp_path / "out")) == (2, before)


def test_a_rerun_names_what_it_leaves_stale(predict, tmp_path):
    root = write_set(tmp_path / "in", "abc")
    write_set(tmp_path / "other", "z")
    assert predict("other").err == predict("in", "map", "mask").err == ""
    assert predict("in", "map", "mask").err == ""
    assert f"3 earlier output(s) in {tmp_path / 'out/masks'} were not" in predict("in").err
    for path in root.glob("*/a.*"):
        path.unlink()
    (root / "RGB/b.jpg").write_bytes(b"damaged")
    assert f"2 earlier output(s) in {tmp_path / 'out'} were not" in predict("in").err


def test_outputs_keep_the_profile_and_never_show_erased_pixels(predict, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    rows, columns = (int(side.mean()) for side in np.nonzero(MASK))
    erased = np.s_[rows - 3 : rows + 3, columns - 3 : columns + 3]
    written = []
    for name, secret in (("one", 0), ("two", 255)):
        photo = np.dstack([RGB, np.full_like(MASK, 255)])
        photo[erased] = (secret, secret, 0, 0)
        save(tmp_path / name / "RGB/a.png", photo, icc_profile=profile)
        save(tmp_path / name / "depth/a.png", DEPTH)
        assert predict(name, "map", "cutout", "overlay", out=f"{name}-out").status == 0
        written.append(
            [Image.open(tmp_path / f"{name}-out/{k}/a.png") for k in (".", "cutouts", "overlays")]
        )
    for one, two in zip(*written, strict=True):
        np.testing.assert_array_equal(one, two)
    assert [picture.info.get("icc_profile") for picture in written[0]] == [None, profile, profile]
    for shown in (np.asarray(written[0][0]), np.asarray(written[0][1])[..., 3]):
        assert shown.max() > 200 and not shown[erased].any()


@pytest.mark.parametrize(("share", "expected"), [(1.2, 1), (0.5, 2), (0.01, 4)])
def test_huge_photos_take_turns(share, expected):
    lock, busy, counts = threading.Lock(), set(), []

    def work(item):
        with lock:
            busy.add(item)
            counts.append(len(busy))
        time.sleep(0.1)
        busy.remove(item)
        return item

    done = thread_map(work, range(4), 4, pixels=lambda _: share * PIXELS_AT_ONCE)
    assert (list(done), max(counts)) == ([0, 1, 2, 3], expected)
