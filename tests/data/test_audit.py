import json
import shutil
import tracemalloc

import numpy as np
import pytest

from rgbd_jax.images.copies import group_copies, has_copy
from tests.support import ROOT, save, write_set


def turning(angles):
    """Returns signatures whose similarity is the cosine of the angle between them."""
    signatures = np.zeros((len(angles), 1024), np.float32)
    signatures[:, 0], signatures[:, 2] = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    return signatures


def test_a_chain_of_copies_is_one_group():
    # Copies are within 31.8 degrees. The last photo links two groups, far from their first.
    angles = [0] * 600 + [50] * 600 + [120, 200, 210, 25]
    assert group_copies(turning(angles)) == [[*range(1200), 1203], [1201, 1202]]
    assert has_copy(turning([20, 90, 230]), turning([*angles[:1200], 210])).tolist() == [1, 0, 1]


def test_the_frames_of_a_video_take_little_memory():
    frames = turning(np.linspace(0, 5, 3000))
    tracemalloc.start()
    groups, copied = group_copies(frames), has_copy(frames, frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (groups, copied.all(), peak < 4 * frames.nbytes) == ([[*range(3000)]], True, True)


@pytest.mark.parametrize("name", ["audit.json", "contact_sheet.png"])
@pytest.mark.parametrize("audited", [False, True])
def test_a_users_file_is_refused_before_any_reading(tmp_path, cli, name, audited):
    if audited:
        assert cli("audit", write_set(tmp_path / "set", "a"), "--out", tmp_path).status == 0
    (tmp_path / name).write_text('{"format_version": 1}')
    outcome = cli("audit", tmp_path / "missing", "--out", tmp_path)
    assert (outcome.status, f"{name} is not an earlier audit" in outcome.err) == (2, True)
    assert (tmp_path / name).read_text() == '{"format_version": 1}'


def test_earlier_audits_of_either_version_are_replaced(tmp_path, cli):
    command = ["audit", write_set(tmp_path / "set", "a"), "--out", tmp_path]
    shutil.copy(ROOT / "tests/formats/v1/audit.json", tmp_path)
    save(tmp_path / "contact_sheet.png", np.zeros((9, 640, 3), np.uint8))
    assert cli(*command).status == 2
    save(tmp_path / "contact_sheet.png", np.zeros((9, 1176, 3), np.uint8))
    assert [cli(*command).status for _ in range(2)] == [0, 0]
    assert json.loads((tmp_path / "audit.json").read_text())["format_version"] == 2
