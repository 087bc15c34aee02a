import json
import shutil

import numpy as np
import pytest

from rgbd_jax.evaluation import degradations
from rgbd_jax.metrics import SCORES


def test_a_run_scores_exactly_as_its_saved_maps(trained, dataset, tmp_path, cli):
    cli(
        "predict",
        dataset / "test",
        "--near",
        "dark",
        "--weights",
        trained,
        "--out",
        tmp_path / "maps",
    )
    cli("eval", "--pred", tmp_path / "maps", "--gt", dataset, "--json", tmp_path / "saved.json")
    cli("eval", "--weights", trained, "--data", dataset, "--json", tmp_path / "direct.json")
    paths = (tmp_path / "saved.json", tmp_path / "direct.json", trained / "results.json")
    saved, *others = (
        {n: json.loads(p.read_text())[n] for n in (*SCORES, "split_fingerprint")} for p in paths
    )
    assert others == [saved, saved]


def test_overlap_with_the_training_data_is_reported(trained, dataset, tmp_path, cli):
    data = shutil.copytree(dataset / "test", tmp_path / "leaky")
    shutil.copy(dataset / "train/RGB/a03.jpg", data / "RGB/b2.jpg")
    outcome = cli("eval", "--weights", trained, "--data", data, "--json", tmp_path / "r.json")
    assert "1 of these images overlap its training data" in outcome.out
    assert json.loads((tmp_path / "r.json").read_text())["training_overlap"] == ["b2"]


def test_each_spoiled_input_gets_a_row(trained, dataset, tmp_path, cli):
    cli(
        "eval", "--weights", trained, "--data", dataset, "--degraded", "--json", tmp_path / "r.json"
    )
    errors = {
        r["method"]: r["mae"] for r in json.loads((tmp_path / "r.json").read_text())["results"]
    }
    assert len(errors) == len(set(errors.values())) == 9
    assert errors["small"] < min(errors["small, depth swapped"], errors["small, colour dark"])


def test_the_depth_degradations():
    depth = np.tile(np.linspace(0, 1, 50, dtype=np.float32), (40, 1))
    spoiled = {
        name.split()[1]: spoil(
            depth, lambda: np.full((4, 5), 0.25, np.float32), np.random.default_rng(0)
        )
        for name, spoil in degradations.DEPTH.items()
    }
    np.testing.assert_allclose(spoiled["inverted"], depth[:, ::-1], atol=1e-6)
    np.testing.assert_array_equal(spoiled["shifted"][:, 5:], depth[:, :-5])
    assert np.isnan(spoiled["holed"]).mean() == pytest.approx(0.3, abs=0.01)
    assert (np.ptp(spoiled["flattened"]), spoiled["swapped"].mean()) == (0, 0.25)


def test_a_report_replaces_nothing_but_a_report(trained, dataset, tmp_path, cli):
    run, masks = shutil.copytree(trained, tmp_path / "run"), dataset / "test/GT"
    (tmp_path / "results.tex").write_text("mine")
    command = ["eval", "--pred", masks, "--gt", masks]
    for target in (["--out", run], ["--json", run / "results.json"], ["--out", tmp_path]):
        assert cli(*command, *target).status == 2
    assert (run / "results.json").read_bytes() == (trained / "results.json").read_bytes()
    assert (tmp_path / "results.tex").read_text() == "mine"
