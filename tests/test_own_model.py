"""A plain Flax module in a user's file, through every command and function."""

import enum
import json
import logging
import shutil
import sys
import tomllib
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import rgbd_jax
from rgbd_jax import InputError
from rgbd_jax.models.registry import choose
from rgbd_jax.nets import RGDNet
from rgbd_jax.training.loop import Loop
from rgbd_jax.weights import read_weights, write_weights
from tests.support import python, scene

SOURCE = """
from __future__ import annotations
from pathlib import Path
from typing import Callable, Literal
import flax.linen as nn
import jax.numpy as jnp

Path(__file__).with_suffix(".imported").touch()

class Block(nn.Module):  # Its parts have the names of ours, and must not be folded as ours are.
    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(8, (3, 3), name="conv")(x)
        return nn.BatchNorm(not train, momentum=0.5, epsilon=0.3, name="norm")(x)

class Net(nn.Module):
    width: int = 6
    rate: float = 0.2
    dilations: tuple[int, ...] = (1,)
    mode: Literal["a", "b"] = "a"
    label: str | None = "x"
    act: Callable = nn.relu

    @nn.compact
    def __call__(self, rgb, depth, *, train):
        x = self.act(Block(name="block")(jnp.concatenate([rgb, depth], -1), train))
        for dilation in self.dilations:
            x = self.act(nn.Conv(self.width, (3, 3), kernel_dilation=dilation)(x))
        return nn.Conv(1, (1, 1))(nn.Dropout(self.rate, deterministic=not train)(x))

class Flat(nn.Module):
    @nn.compact
    def __call__(self, rgb, depth, *, train):
        return nn.Conv(1, (1, 1))(rgb)[..., 0]

class Broken(nn.Module):
    def __call__(self, rgb, depth, *, train):
        return rgb + missing

class Eager(nn.Module):
    @nn.compact
    def __call__(self, rgb, depth, *, train):
        return nn.Dropout(0.5, deterministic=False)(nn.Conv(1, (1, 1))(rgb))

smooth, bounded = Net(act=nn.gelu), Net(act=nn.tanh)
"""
RGB, DEPTH, MASK = scene(200)
SHORT = ["--size", 24, "--steps", 6, "--batch", 4]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("code") / "mine.py").write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def run(file, dataset, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "mine"
    options = {"size": 32, "steps": 150, "learning_rate": 0.02, "dilations": "2,4", "label": None}
    return rgbd_jax.train(f"{file}:Net", data=dataset, out=out, **options)


def log_of(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def test_it_learns_and_its_fields_come_back(run, file, dataset):
    results = rgbd_jax.evaluate(run, dataset, model=f"{file}:Net")
    assert results["s_measure"] == json.loads((run / "results.json").read_text())["s_measure"] > 0.7
    net = rgbd_jax.load(run, model=f"{file}:Net").net
    assert (net.width, net.dilations, net.label) == (6, (2, 4), None)


def test_it_predicts_with_its_own_statistics(run, file):
    predictor, variables = (
        rgbd_jax.load(run, model=f"{file}:Net"),
        read_weights(run / "weights.safetensors")[0],
    )
    assert np.abs(variables["batch_stats"]["block"]["norm"]["mean"]).max() > 0.01
    rgb, depth = RGB[:32, :32], np.tile(np.linspace(0, 1, 32, dtype="f"), (32, 1))
    logits = predictor.net.apply(variables, rgb[None] / 255, depth[None, ..., None], train=False)
    expected = jax.nn.sigmoid(logits[0, ..., 0])
    np.testing.assert_allclose(predictor(rgb, depth + 1, "bright"), expected, atol=1e-3)
    inside = predictor.inspect(rgb, depth + 1, "bright", features=["block/conv"])
    params = variables["params"]["block"]["conv"]
    both = np.dstack([rgb / 255, depth])
    middle = np.einsum("hwc,hwcf->f", both[4:7, 4:7], params["kernel"]) + params["bias"]
    np.testing.assert_allclose(inside.features["block/conv"][5, 5], middle, atol=1e-3)


def test_a_weights_file_imports_nothing(run, file, dataset, tmp_path, cli):
    variables, description = read_weights(run / "weights.safetensors")
    other = shutil.copy(file, tmp_path / "other.py")
    crafted = description | {"model": f"{other}:Net", "external": False}
    write_weights(tmp_path / "w.safetensors", variables, crafted)
    for weights in (run, tmp_path / "w.safetensors"):
        outcome = cli("predict", dataset / "test", "--weights", weights, "--out", tmp_path / "maps")
        assert (outcome.status, "--model" in outcome.err) == (2, True)
    assert not (tmp_path / "other.imported").exists()
    with pytest.raises(InputError, match="weights of Net, not of Flat"):
        rgbd_jax.load(run, model=f"{file}:Flat")


def test_an_installed_model_needs_no_naming(file, dataset, tmp_path, monkeypatch, cli):
    shutil.copy(file, tmp_path / "installed_nets.py")
    (info := tmp_path / "installed_nets-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: installed-nets\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[rgbd_jax.models]\ntheirs = installed_nets:Net\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert (
        cli("train", "--model", "theirs", *SHORT, "--data", dataset, "--out", tmp_path / "a").status
        == 0
    )
    assert type(rgbd_jax.load(tmp_path / "a").net).__module__ == "installed_nets"
    assert rgbd_jax.load(tmp_path / "a", model="installed_nets:Net").net.width == 6
    del sys.modules["installed_nets"]


def test_dropout_differs_by_step_and_resumes_to_the_same_bits(
    file, dataset, tmp_path, cli, monkeypatch
):
    command = ["train", "--model", f"{file}:Net", *SHORT, "--data", dataset / "train"]
    command += ["--crop", 0.7, "--rotate", 10, "--jitter", 0.2, "--checkpoint-every", 2, "--out"]
    assert cli(*command, tmp_path / "whole").status == 0
    save = Loop._save

    def save_and_stop(*arguments):
        save(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Loop, "_save", save_and_stop)
        assert cli(*command, tmp_path / "cut").status == 130
    assert "from step 2" in cli(*command, tmp_path / "cut").out
    assert (
        cli("train", "--config", tmp_path / "cut/config.toml", "--out", tmp_path / "again").status
        == 0
    )
    stored = {
        (tmp_path / n / "weights.safetensors").read_bytes() for n in ("whole", "cut", "again")
    }
    assert len(stored) == 1
    outcome = cli(*command, tmp_path / "cut", "--set", "rate=0.5")
    assert "'rate' was 0.2 and is now 0.5" in outcome.err


class Noise(nn.Module):
    @nn.compact
    def __call__(self, rgb, depth, *, train):
        noise = jax.random.normal(self.make_rng("noise")) if train else 0.0
        return 0 * depth * self.param("unused", nn.initializers.ones, ()) + noise - 9


def test_any_random_stream_gets_a_key_for_each_step_and_seed(dataset, tmp_path):
    options = {"data": dataset / "test", "size": 8, "epochs": 3, "batch": 6}
    rgbd_jax.train(Noise, out=tmp_path, seeds=[0, 1], **options)
    losses = [round(row["loss"], 3) for n in "01" for row in log_of(tmp_path / f"seed-{n}")]
    assert len(set(losses)) == len(losses) == 6


def test_several_devices_take_the_step_of_one(file, dataset, tmp_path):
    code = "import jax, sys, rgbd_jax; jax.config.update('jax_num_cpu_devices', 2)\n"
    code += "rgbd_jax.train(sys.argv[1], data=sys.argv[2], out=sys.argv[3], size=24, steps=3)"
    done = python("-c", code, f"{file}:Net", dataset, tmp_path / "two")
    assert done.returncode == 0, done.stderr
    one = rgbd_jax.train(f"{file}:Net", data=dataset, out=tmp_path / "one", size=24, steps=3)
    losses = ([row["loss"] for row in log_of(run)] for run in (one, tmp_path / "two"))
    np.testing.assert_allclose(*losses, rtol=1e-3)


def test_a_config_is_repeated_from_anywhere_and_options_win(run, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("train", "--config", run / "config.toml", "--epochs", 1, "--set", "width=3")
    assert outcome.status == 0, outcome.err
    config = tomllib.loads(Path("runs/Net/config.toml").read_text())
    assert config["fields"] == {
        "width": 3,
        "rate": 0.2,
        "dilations": [2, 4],
        "mode": "a",
        "label": "None",
    }
    assert (len(log_of(Path("runs/Net"))), config["learning_rate"]) == (24 // 8, 0.02)


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [
        ("Net", ["--set", "plains=3"], "width, rate, dilations, mode"),
        ("Net", ["--no-gca"], "width, rate, dilations, mode"),
        ("Net", ["--set", "width=wide"], "'width' takes int"),
        ("Net", ["--set", "mode=c"], "'mode' takes"),
        ("Net", ["--set", "act=gelu"], "'act' takes"),
        ("Net", ["--set", "width"], "FIELD=VALUE"),
        ("Net", ["--set", "width=2", "--width", 3], "set twice"),
        ("Net", ["--backbone", "timm/resnet18.a1_in1k"], "--backbone does not apply"),
        ("Net", ["--freeze-backbone"], "--freeze-backbone does not apply"),
        ("Net", ["--steps", 2, "--epochs", 2], "both give the length"),
        ("Net", ["--keep-best"], "Add --val"),
        ("Nett", [], "It defines Block, Net"),
        ("Flat", [], "logits of shape"),
        ("Broken", [], "mine.py, line"),
        ("Eager", [], "InvalidRngError"),
        ("Path", [], "Give a flax.linen.Module"),
    ],
)
def test_a_mistake_is_named(file, dataset, tmp_path, cli, name, words, message):
    outcome = cli(
        "train", "--model", f"{file}:{name}", *words, "--data", dataset, "--out", tmp_path
    )
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("text", "message"),
    [("stepz = 3", "steps"), ("steps = 'many'", "'steps' takes"), ("steps = ", "TOML")],
)
def test_a_mistake_in_a_config_is_named(tmp_path, cli, text, message):
    (tmp_path / "c.toml").write_text(text)
    outcome = cli("train", "--config", tmp_path / "c.toml", "--out", tmp_path / "run")
    assert (outcome.status, message in outcome.err) == (2, True), outcome.err


def test_code_in_a_field_must_be_given_again(file, dataset, tmp_path):
    run = rgbd_jax.train(f"{file}:smooth", data=dataset, out=tmp_path, size=16, steps=1)
    assert rgbd_jax.load(run, model=f"{file}:smooth").net.act is nn.gelu
    for other in ("Net", "bounded"):
        with pytest.raises(InputError, match=r"trained with code in the fields.*gelu"):
            rgbd_jax.load(run, model=f"{file}:{other}")
        with pytest.raises(InputError, match="'act' was <code: gelu>"):
            rgbd_jax.train(f"{file}:{other}", data=dataset, out=tmp_path, size=16, steps=1)
        with pytest.raises(InputError, match="'act' is <code: gelu>"):
            rgbd_jax.train(f"{file}:{other}", config=run / "config.toml", out=tmp_path / "again")
    assert rgbd_jax.train(config=run / "config.toml", out=run) == run


class Sign(enum.Enum):
    PLUS = 1
    MINUS = -1


class Assorted(nn.Module):
    sign: Sign = Sign.PLUS
    dtype: Any = jnp.float32
    planes: int = 2

    @nn.compact
    def __call__(self, rgb, depth, *, train):
        x = nn.PReLU()(nn.Conv(self.planes, (1, 1), dtype=self.dtype)(rgb))
        self.sow("losses", "size", x.mean())
        return self.sign.value * nn.Conv(1, (1, 1))(x)


def test_scalars_enums_and_dtypes_are_stored_and_an_instance_wins_over_a_file(dataset, tmp_path):
    (tmp_path / "c.toml").write_text('steps = 2\nsize = 8\n[fields]\nplanes = 3\nsign = "MINUS"')
    net = Assorted(dtype=jnp.bfloat16, planes=5)
    run = rgbd_jax.train(net, config=tmp_path / "c.toml", data=dataset, out=tmp_path / "run")
    assert rgbd_jax.load(run, model=Assorted).net == Assorted(Sign.MINUS, jnp.bfloat16, 5)
    with pytest.raises(InputError, match="takes PLUS, MINUS"):
        rgbd_jax.info(Assorted, sign="minus")


def test_each_model_file_gets_the_files_beside_it(tmp_path):
    counts = []
    for planes in (1, 3):
        (folder := tmp_path / f"copy{planes}").mkdir()
        (folder / "sizes_of_copy.py").write_text(f"PLANES = {planes}")
        source = SOURCE.replace("width: int = 6", "width: int = __import__('sizes_of_copy').PLANES")
        (folder / "net.py").write_text(source)
        counts.append(choose(f"{folder}/net.py:Net").model.net().width)
    assert counts == [1, 3]
    (tmp_path / "script.py").write_text("import rgbd_jax\nrgbd_jax.train('rgdnet')")
    with pytest.raises(InputError, match="__main__"):
        choose(f"{tmp_path}/script.py:Net")


class Context(nn.Module):
    @nn.compact
    def __call__(self, x, *, train):
        return x + nn.BatchNorm(not train, name="norm")(
            nn.Conv(x.shape[-1], (1, 1), name="conv")(x)
        )


def test_one_of_our_nets_with_a_users_module_keeps_its_recipes(dataset, tmp_path):
    net = RGDNet(gca=Context, afe=False, cfe=False, width=2)
    run = rgbd_jax.train(net, data=dataset, out=tmp_path, size=16, steps=1, backbone="random")
    assert log_of(run)[0]["stage"] == "rgdnet"
    inside = rgbd_jax.load(run, model=net).inspect(RGB, DEPTH, "dark")
    assert inside.features["gca/norm"].shape == (1, 1, 16) and inside.sides["side_2"].shape == (
        8,
        8,
        1,
    )


class OnResNet(nn.Module):
    backbone: str = "resnet50"

    @nn.compact
    def __call__(self, rgb, depth, *, train):
        levels = rgbd_jax.backbones.create(self.backbone, name="trunk")(rgb, train=train)
        return nn.Conv(1, (1, 1))(levels[0])


def test_a_backbone_in_a_users_net_is_chosen_loaded_and_frozen(dataset, tmp_path):
    options = {"backbone": "timm/resnet18.a1_in1k", "freeze_backbone": True, "size": 32, "steps": 2}
    run = rgbd_jax.train(OnResNet, data=dataset / "test", out=tmp_path, **options)
    variables, description = read_weights(run / "weights.safetensors")
    assert description["options"] == {"backbone": "resnet18"}
    published = rgbd_jax.backbones.load(jax.tree.map(np.zeros_like, variables))
    np.testing.assert_equal(variables["params"]["trunk"], published["params"]["trunk"])


def test_info_counts_by_hand(run, file, tmp_path, cli):
    assert (
        cli(
            "info",
            "--model",
            f"{file}:Net",
            "--set",
            "width=5",
            "--size",
            10,
            "--json",
            tmp_path / "i",
        ).status
        == 0
    )
    found = json.loads((tmp_path / "i").read_text())
    kernels = 9 * 4 * 8 + 9 * 8 * 5 + 5
    assert (found["parameters"], found["multiply_adds"]) == (kernels + 3 * 8 + 5 + 1, 100 * kernels)
    assert found["seconds"] > 0
    assert rgbd_jax.info(f"{file}:Net", weights=run)["fields"]["dilations"] == [2, 4]
    assert cli("info", "--model", f"{file}:Net", "--json", file).status == 2


class Drifting(nn.Module):
    """Finds the near object, and then gets worse with each step."""

    @nn.compact
    def __call__(self, rgb, depth, *, train):
        age = self.variable("clock", "age", jnp.zeros, ())
        if train and not self.is_initializing():
            age.value += 1
        logits = 20 * (depth - 0.6) + 0 * self.param("unused", nn.initializers.ones, ())
        return jnp.where(age.value == 2, logits, -logits)


def test_validation_keeps_the_best_weights(dataset, tmp_path, caplog):
    options = {"data": dataset, "size": 32, "steps": 4, "keep_best": True}
    with caplog.at_level(logging.INFO):
        run = rgbd_jax.train(Drifting, out=tmp_path / "a", val=0.25, **options)
    scores = [row["val_s_measure"] for row in log_of(run)]
    assert np.argmax(scores) == 1 and scores[1] > scores[3] + 0.2
    variables, description = read_weights(run / "weights.safetensors")
    assert (variables["clock"]["age"], description["validation"]["step"]) == (2, 2)
    assert json.loads((run / "run.json").read_text())["data"]["splits"][0]["count"] == 18
    assert np.asarray(Image.open(run / "validation.png")).std() > 10

    others = shutil.copytree(dataset / "test", tmp_path / "others")
    for val, cause in (
        (dataset / "test", "test data"),
        (others, "test data"),
        (dataset / "train", "trained on"),
    ):
        with pytest.raises(InputError, match=cause):
            rgbd_jax.train(Drifting, out=tmp_path / "b", val=val, **options)
    run = rgbd_jax.train(
        Drifting, out=tmp_path / "b", val=others, **options | {"data": dataset / "train"}
    )
    results = rgbd_jax.evaluate(run, others, model=Drifting)
    scored = results["s_measure"]
    assert len(results["training_overlap"]) == 6  # These scenes chose the weights.
    assert log_of(run)[1]["val_s_measure"] == pytest.approx(scored, abs=1e-6)
