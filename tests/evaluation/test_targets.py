import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ROOT, save, scene

OLD_RUN = ROOT / "tests/formats/v1/run"


@pytest.fixture
def evaluate(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "masks/a.png", scene(0)[2])
    save(tmp_path / "maps/a.png", scene(1)[2])
    return lambda *options: cli("eval", "--pred", "maps", "--gt", "masks", *options)


def assert_refused_before_scoring(outcome, name):
    assert (outcome.status, outcome.out, name in outcome.err) == (2, "", True), outcome.err
    assert ".partial" not in outcome.err


@pytest.mark.parametrize("data", [b"\x89PNG\xff", b"[1]", b'{"format_version": 1, "results": []}'])
def test_json_replaces_no_other_file(data, evaluate, tmp_path):
    (tmp_path / "mine").write_bytes(data)
    (tmp_path / "link").symlink_to("mine")
    for name in ("mine", "link"):
        assert_refused_before_scoring(evaluate("--json", name), name)
    assert (tmp_path / "mine").read_bytes() == data


def test_json_replaces_results_and_empty_files_and_keeps_links(evaluate, tmp_path):
    shutil.copy(OLD_RUN / "results.json", "old.json")
    (tmp_path / "empty").touch()
    (tmp_path / "link").symlink_to("new.json")
    for name in ("old.json", "empty", "link", "link"):
        assert evaluate("--json", name).status == 0
        assert json.loads((tmp_path / name).read_text())["method"] == "maps"
    assert (tmp_path / "link").is_symlink()


def test_json_never_replaces_a_runs_results(evaluate, tmp_path):
    shutil.copytree(OLD_RUN, "run")
    (tmp_path / "link").symlink_to("run/results.json")
    for name in ("run/results.json", "run/checkpoints/../results.json", "link"):
        assert_refused_before_scoring(evaluate("--json", name), "a run's own")


@pytest.mark.parametrize(
    "options",
    [
        ["--json", "maps"],
        ["--json", "maps/a.png/r.json"],
        ["--out", "maps/a.png"],
        ["--out", "out", "--json", "out"],
        ["--out", "out", "--json", "out/results.csv"],
    ],
)
def test_an_impossible_target_is_refused(options, evaluate):
    assert_refused_before_scoring(evaluate(*options), options[-1])


def test_json_goes_into_a_pipe(evaluate, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        held = os.open(pipe, os.O_RDWR)  # So that the reader ends even if nothing is written.
        with pipe.open() as reader:
            text = pool.submit(reader.read)
            evaluate("--json", pipe)
            os.close(held)
            assert json.loads(text.result())["count"] == 1 and pipe.is_fifo()


def test_a_report_replaces_only_its_own_unedited_files(evaluate, tmp_path):
    out = tmp_path / "out"
    evaluate("--json", out / "results.json")
    (out / "comparison.png").write_text("mine")
    assert_refused_before_scoring(evaluate("--out", out), "comparison.png")
    (out / "comparison.png").rename(out / "results.pdf")
    assert "results.pdf is older" in evaluate("--out", out).err
    assert "results.md" in evaluate("--json", out / "results.json").err
    assert evaluate("--out", out, "--columns", "mae").status == 0

    (out / "results.tex").write_text("edited")
    assert_refused_before_scoring(evaluate("--out", out), "results.tex")
    (out / ".report.json").unlink()  # As release 0.1.0 left a report.
    assert evaluate("--out", out).status == 0
