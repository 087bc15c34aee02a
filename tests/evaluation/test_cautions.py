import json
import shutil

import numpy as np
import pytest

from rgbd_jax.images.marks import mark
from tests.support import save, scene, write_set

BOX = np.pad(np.full((20, 30), 255, np.uint8), ((10, 18), (14, 20)))
NEARLY = np.roll(BOX, 2, 1)


@pytest.fixture
def cautions(tmp_path, cli):
    """Runs `eval`, and returns the JSON's cautions by kind, which must all have been printed."""

    def run(*arguments):
        outcome = cli("eval", *arguments, "--json", tmp_path / "r.json")
        assert outcome.status == 0, outcome.err
        found = json.loads((tmp_path / "r.json").read_text())["results"][0]["cautions"]
        assert all(caution["text"] in outcome.out for caution in found)
        return {caution["kind"]: caution for caution in found}

    return run


@pytest.fixture
def pairs(tmp_path):
    def write(folder="masks", **scenes):
        for name, (saliency, mask) in scenes.items():
            save(tmp_path / f"maps/{name}.png", saliency)
            save(tmp_path / folder / f"{name}.png", mask)
        return ["--pred", tmp_path / "maps", "--gt", tmp_path / folder]

    return write


def test_an_ordinary_set_gets_no_caution(pairs, cautions):
    assert not cautions(*pairs(a=(NEARLY, BOX), b=(BOX.T // 2 + NEARLY.T // 4, BOX.T)))


def test_empty_masks_are_counted_in_every_format(pairs, cautions, tmp_path):
    scenes = {"a": (NEARLY, BOX), "b_{c}": (0 * BOX, 0 * BOX)}
    found = cautions(*pairs(**scenes), "--out", tmp_path / "out")
    assert {kind: each["images"] for kind, each in found.items()} == {"empty_masks": ["b_{c}"]}
    assert r"are empty, such as 'b\_{c}'" in (tmp_path / "out/results.md").read_text()
    assert r"are empty, such as {'}b\_\{c\}" in (tmp_path / "out/results.tex").read_text()


def test_maps_that_are_the_masks(pairs, cautions):
    soft = BOX // 4 * 3 + NEARLY // 4
    arguments = pairs(a=(BOX, BOX), b=(soft, soft), c=(BOX // 255, BOX), d=(NEARLY, BOX))
    assert cautions(*arguments)["maps_are_masks"]["images"] == ["a", "b", "c"]


@pytest.mark.parametrize("source", ["maps", "folder", "zip"])
def test_masks_that_predict_wrote(source, trained, cautions, tmp_path):
    data = write_set(tmp_path / "set", "ab")
    (data / "GT/b.png").write_bytes(mark((data / "GT/b.png").read_bytes()))
    if source == "zip":
        data = shutil.make_archive(tmp_path / "packed", "zip", data)
    scored = ["--pred", data / "GT"] if source == "maps" else ["--weights", trained]
    found = cautions(*scored, "--data", data)["predicted_masks"]
    assert found["images"] == ["b"] and "`predict` wrote" in found["text"]


@pytest.mark.parametrize(
    ("folder", "shape", "said"),
    [
        ("NJU2K", (224, 224), "224x224"),
        ("LFSD", (352, 352), "352x352"),
        ("NLPR", (240, 320), "640x480"),
        ("NLPR", (640, 480), None),
        ("LFSD", (360, 360), None),
        ("mine", (256, 256), None),
    ],
)
def test_a_benchmarks_masks_at_another_size(folder, shape, said, pairs, cautions):
    found = cautions(*pairs(f"{folder}/GT", a=(NEARLY, np.resize(BOX, shape))))
    assert said in found["mask_size"]["text"] if said else not found


def test_masks_of_another_size_than_their_photos(pairs, cautions, tmp_path):
    write_set(tmp_path / "set", "ab")
    arguments = pairs("set/GT", a=(NEARLY, BOX), b=(NEARLY, BOX[::2, ::2]))
    assert cautions(*arguments)["mask_size"]["images"] == ["b"]


def test_no_value_is_marked_that_a_published_row_beats(pairs, tmp_path, cli):
    # The maps miss 40% of a small object: a higher MAE and a lower max F than the best published.
    arguments = pairs("LFSD/GT", **{str(n): (BOX * (np.arange(64) < 32), BOX) for n in range(100)})
    for n in range(100):
        save(tmp_path / f"blank/{n}.png", 0 * BOX)
    command = ["eval", *arguments, "--pred", tmp_path / "blank", "--columns", "max_f", "mae"]
    # Max F is 1.3 * 0.6 / (0.3 + 0.6), and MAE is 240 / 3072.
    assert "maps 0.8667* 0.0781*" in " ".join(cli(*command).out.split())
    assert "*" not in cli(*command, "--published").out


def test_runs_with_different_training_data(trained, dataset, cautions, tmp_path, cli):
    cli("export", "--weights", trained, "--out", exported := tmp_path / "w.safetensors")
    assert not cautions("--weights", trained, exported, "--data", dataset)

    other = shutil.copytree(trained, tmp_path / "other")
    (other / "weights.safetensors").unlink()  # Its checkpoint and its own files then speak for it.
    record = json.loads((other / "run.json").read_text())
    record["data"]["fingerprint"] = "another"
    (other / "run.json").write_text(json.dumps(record))
    command = ["--weights", trained, other, "--data", dataset]
    assert "the same photos" in cautions(*command)["training_data_differs"]["text"]

    np.save(other / "training_signatures.npy", np.load(other / "training_signatures.npy")[:5])
    facts = cautions(*command)["training_data_differs"]["training_data"]
    assert {name: each["photos"] for name, each in facts.items()} == {"small": 24, "other": 5}

    (other / "training_signatures.npy").unlink()
    assert cautions(*command)["training_data_unknown"]["methods"] == ["other"]


def test_exported_and_copied_weights_know_their_training_photos(
    trained, dataset, cautions, tmp_path, cli
):
    data = shutil.copytree(dataset / "test", tmp_path / "leaky")
    save(data / "RGB/b2.jpg", scene(3)[0][:, ::-1], quality=80)
    cli("export", "--weights", trained, "--out", tmp_path / "exported.safetensors")
    shutil.copy(trained / "weights.safetensors", copied := tmp_path / "copied.safetensors")
    for weights in (tmp_path / "exported.safetensors", copied):
        found = cautions("--weights", weights, "--data", data)
        assert found["training_overlap"]["images"] == ["b2"]


def test_a_faint_16_bit_file_scores_as_a_bright_one(tmp_path, cli):
    mask = scene(0)[2]
    save(tmp_path / "masks/a.png", mask)
    save(tmp_path / "maps/a.png", np.where(mask, 1040, 1000).astype(np.uint16))
    cli("eval", "--pred", tmp_path / "maps", "--gt", tmp_path / "masks", "--json", tmp_path / "r")
    assert json.loads((tmp_path / "r").read_text())["mae"] == 0
