import csv
import json
import os
import shutil
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image

from tests.metrics.cases import case
from tests.metrics.test_scores import STORED, assert_close
from tests.support import imported_by, save, scene, write_set

NAMES = ["a_b&c", "=x", "[é] 50% {中}\\#|<b>"]


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def single(tmp_path):
    for seed in range(12):
        saliency, mask = case(seed)
        save(tmp_path / f"maps/{seed}.png", saliency)
        save(tmp_path / f"masks/{seed}_GT.png", mask)
    return [
        "eval",
        "--pred",
        tmp_path / "maps",
        "--gt",
        tmp_path / "masks",
        "--json",
        tmp_path / "r.json",
    ]


@pytest.fixture
def methods(tmp_path):
    """The first method is right, and each later one is further off."""
    for folder, name, seed in (("one", "one", 0), ("NJU2K", "NJUD", 10)):
        write_set(tmp_path / "sets" / folder, stems := ["-1", "2", "3", "4"], seed=seed)
        for shift, method in enumerate(NAMES):
            for index, stem in enumerate(stems):
                save(
                    tmp_path / "methods" / method / name / f"{stem}.png",
                    np.roll(scene(seed + index)[2], 3 * shift, 1),
                )
    return [
        "eval",
        "--pred",
        tmp_path / "methods",
        "--gt",
        tmp_path / "sets",
        "--out",
        tmp_path / "out",
    ]


def test_one_method_scores_as_in_pysodmetrics_without_jax(single, tmp_path):
    assert not imported_by(*single) & {"jax", "scipy", "matplotlib", "tensorflow_datasets"}
    results = read(tmp_path / "r.json")
    assert_close(results, STORED["all"])
    assert (results["count"], results["partial"], results["conventions"]["f_beta_squared"]) == (
        12,
        False,
        0.3,
    )
    assert len(results["split_fingerprint"]) == 64 and 0.9 < results["auc"] <= 1


def test_missing_maps_are_listed_and_the_common_part_is_opt_in(single, tmp_path, cli):
    for stem in (3, 11):
        (tmp_path / f"maps/{stem}.png").unlink()
    outcome = cli(*single)
    assert (outcome.status, "11_GT, 3_GT" in outcome.err, (tmp_path / "r.json").exists()) == (
        2,
        True,
        False,
    )
    assert "PARTIAL: 10 of 12" in cli(*single, "--common", "--out", out := tmp_path / "out").out
    assert (read(tmp_path / "r.json")["count"], read(tmp_path / "r.json")["partial"]) == (10, True)
    assert all("PARTIAL" in (out / name).read_text() for name in ("results.md", "results.tex"))
    assert {
        row["partial"] for name in ("results.csv", "per_image.csv") for row in table(out / name)
    } == {"True"}


def test_other_sizes_are_resized_and_counted_and_files_are_untouched(single, tmp_path, cli):
    path = save(tmp_path / "maps/0.png", case(0)[0].repeat(2, 0).repeat(2, 1))
    before = path.read_bytes()
    assert "1 map(s) were resized" in cli(*single).out
    assert_close(read(tmp_path / "r.json"), {**STORED["all"], "resized": 1})
    assert path.read_bytes() == before


def test_all_bad_maps_are_listed(single, tmp_path, cli):
    (tmp_path / "maps/1.png").write_bytes(b"")
    save(tmp_path / "maps/2.png", case(2)[0].T)
    outcome = cli(*single)
    assert (outcome.status, "1.png is empty" in outcome.err, "turned by 90" in outcome.err) == (
        2,
        True,
        True,
    )
    save(tmp_path / "maps/4.jpg", case(4)[0])
    assert "2 map files" in cli(*single).err


def test_weighted_f_can_be_left_out(single, tmp_path, cli):
    assert " weighted " not in cli(*single, "--no-weighted-f").out
    assert "weighted_f" not in read(tmp_path / "r.json")


def test_one_command_gives_every_output(methods, tmp_path, cli):
    assert cli(*methods, "--compare", NAMES[0], NAMES[1]).status == 0
    out = tmp_path / "out"
    results = read(out / "results.json")
    assert {(r["method"], r["set"]) for r in results["results"] if r["mae"] == 0} == {
        (NAMES[0], s) for s in ("one", "NJU2K")
    }
    assert [test["scores"]["s_measure"]["p"] for test in results["paired_tests"]] == pytest.approx(
        [2 / 16] * 2, abs=0.02
    )
    rows, images = table(out / "results.csv"), table(out / "per_image.csv")
    assert {row["method"] for row in rows} == {NAMES[0], "'=x", NAMES[2]}
    assert (len(images), images[0]["image"]) == (24, "'-1")
    for name in ("s_measure", "max_f"):
        assert float(rows[0][name]) == pytest.approx(
            np.mean([float(row[name]) for row in images[:4]])
        )
        assert float(rows[0][f"{name}_low"]) < float(rows[0][name]) < float(rows[0][f"{name}_high"])
    markdown, latex = (
        (out / f"results.{kind}").read_text(encoding="utf-8") for kind in ("md", "tex")
    )
    assert r"| a\_b\&c | **0.000** | **1.000** |" in markdown and r"\|\<b\>" in markdown
    assert r"a\_b\&c & \textbf{0.000} & \textbf{1.000}" in latex
    assert all("textbf" not in line for line in latex.splitlines() if line.startswith("=x"))
    for kind in ("pr", "f", "e", "roc"):
        assert (out / f"curves_{kind}.pdf").read_bytes().startswith(b"%PDF")
        assert Image.open(out / f"curves_{kind}.png").width > 1000
    assert {Image.open(out / name).width for name in ("comparison.png", "worst_cases.png")} == {
        6 * 196
    }


@pytest.mark.skipif(not shutil.which("pdflatex") and not os.environ.get("CI"), reason="no LaTeX")
def test_the_latex_compiles(methods, tmp_path, cli):
    assert cli(*methods).status == 0
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "results.tex"],
        cwd=tmp_path / "out",
        input=b"",
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout.decode()


def test_a_method_without_a_set_is_an_error(methods, tmp_path, cli):
    shutil.rmtree(tmp_path / "methods/=x/one")
    assert "=x has no folder of maps for one" in cli(*methods).err


def test_published_rows_need_the_usual_split(tmp_path, cli):
    for index in range(100):
        save(tmp_path / f"LFSD/GT/{index}.png", scene(0)[2])
    shutil.copytree(tmp_path / "LFSD/GT", tmp_path / "mine")
    command = [
        "eval",
        "--pred",
        tmp_path / "mine",
        "--gt",
        tmp_path / "LFSD/GT",
        "--columns",
        "s_measure",
        "mae",
    ]
    assert "published" not in cli(*command).out
    assert "BPGNet (published) 0.874 0.066" in " ".join(cli(*command, "--published").out.split())
    (tmp_path / "mine/7.png").unlink()
    assert "BPGNet" not in cli(*command, "--published", "--common").out


def test_the_real_tree_of_methods(shared, tmp_path, cli):
    assert (
        cli(
            "eval",
            "--pred",
            shared / "metrics",
            "--gt",
            shared / "metrics/GT",
            "--json",
            tmp_path / "r.json",
        ).status
        == 0
    )
    results = read(tmp_path / "r.json")["results"]
    assert len(results) == 4
    for result in results:
        assert_close(result, STORED[f"{result['method']}/{result['set']}"])


def test_no_method_or_set_is_dropped_for_its_name(methods, tmp_path, cli):
    for old, new in zip(NAMES, ("RGB", "depth", "ours_NJU2K"), strict=True):
        (tmp_path / "methods" / old).rename(tmp_path / "methods" / new)
    shutil.copytree(tmp_path / "methods/RGB", tmp_path / "methods/deep/results")
    for role in ("RGB", "depth"):
        shutil.rmtree(tmp_path / "sets/one" / role)
    outcome = cli(*methods[:-2], "--json", tmp_path / "r.json")
    assert (len(read(tmp_path / "r.json")["results"]), "methods/deep" in outcome.err) == (6, True)


def test_a_scene_without_a_mask_is_an_error(methods, tmp_path, cli):
    (tmp_path / "sets/one/GT/2.png").unlink()
    assert "2.jpg has no mask" in cli(*methods).err


def test_a_colourised_map_is_refused(single, tmp_path, cli):
    save(tmp_path / "maps/0.png", cv2.applyColorMap(case(0)[0], cv2.COLORMAP_VIRIDIS))
    assert "0.png is a colourised" in cli(*single).err


def test_depth_that_is_only_pictured_cannot_lose_the_report(tmp_path, cli):
    masks = write_set(tmp_path / "set", "ab") / "GT"
    save(tmp_path / "set/depth/a.png", scene(0)[0])
    maps = shutil.copytree(masks, tmp_path / "maps")
    outcome = cli("eval", "--pred", maps, "--gt", masks, "--out", tmp_path / "report")
    assert (outcome.status, "colourised" in outcome.err) == (0, True)
    assert json.loads((tmp_path / "report/results.json").read_text())["mae"] == 0


def test_a_validation_split_is_scored_where_there_is_no_test_split(tmp_path, cli):
    write_set(tmp_path / "set/train", "abc")
    maps = shutil.copytree(write_set(tmp_path / "set/val", "de") / "GT", tmp_path / "maps")
    assert (
        cli("eval", "--pred", maps, "--gt", tmp_path / "set", "--json", tmp_path / "r").status == 0
    )
    assert json.loads((tmp_path / "r").read_text())["count"] == 2
