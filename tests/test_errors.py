import concurrent.futures
import re

import pytest

from rgbd_jax.cli.main import app
from rgbd_jax.cli.messages import run_reporting
from rgbd_jax.data.exemplars import find_exemplars
from rgbd_jax.errors import InputError, RunError, about
from tests.support import ROOT

WORDINGS = {
    "Pass --near dark or --near bright; or not.": 'Pass `near="dark"` or `near="bright"`; or not.',
    "A new --out with a lower --learning-rate.": "A new `out` with a lower `learning_rate`.",
    "--steps must be above 0 (see --seeds).": "`steps` must be above 0 (see `seeds`).",
    "--sample 30 leaves none. Add --depth-plus.": "`sample=30` leaves none. Add `depth_plus`.",
    "Give --depth a folder, and --no-gca.": "Give `depth` a folder, and `gca=False`.",
    "Give --model net.py:Net, or --data DIR.": 'Give `model="net.py:Net"`, or `data=DIR`.',
    "--set takes more, as in --set rate=0.5.": '`fields` takes more, as in `fields={"rate": 0.5}`.',
    "Try --set act=relu.": 'Try `fields={"act": "relu"}`.',
    "a/b is a run's. Give --out a run's folder.": "a/b is a run's. Give `out` a run's folder.",
}


@pytest.mark.parametrize("kind", [InputError, RunError])
@pytest.mark.parametrize("flags", WORDINGS)
def test_python_reads_arguments_and_a_command_reads_flags(kind, flags, capsys):
    def fail():
        raise kind(flags)

    assert run_reporting(fail) == (2 if kind is InputError else 1)
    assert capsys.readouterr().err == f"Error: {flags}\n"
    assert str(kind(flags)) == WORDINGS[flags]


@pytest.mark.parametrize(
    "message",
    [
        "Run `rgbd-jax train --out runs --near dark` first.",
        "Give --manual_dir or --data_dir a folder, or --outside.",
        "data/--out and a--near and --out.png and --data/1.png are missing.",
        "runs/try --steps 300 --seed 1 is in use.",
        "There is no method 'mine --size 2'.",
    ],
)
def test_commands_paths_and_the_flags_of_others_stay(message):
    assert str(InputError(message)) == message


def test_an_error_inside_another_is_worded_alike_in_any_thread(capsys):
    def fail():
        try:
            with about("a.png"):
                raise InputError("needs --untagged stored.")
        except InputError as error:
            raise RunError(f"Kept --out: {error}") from error

    with concurrent.futures.ThreadPoolExecutor() as pool:
        run_reporting(lambda: pool.submit(fail).result())
    assert capsys.readouterr().err == "Error: Kept --out: a.png needs --untagged stored.\n"
    with pytest.raises(RunError, match=r'Kept `out`: a\.png needs `untagged="stored"`'):
        fail()


def test_every_flag_of_every_command_has_an_argument(cli):
    pages = "".join(cli(name, "--help").out for name in app if not name.startswith("-"))
    flags = set(re.findall(r"--[a-z][a-z-]*[a-z](?=[\s,])", pages))
    assert {"--near", "--no-gca", "--learning-rate"} <= flags
    kept = {flag for flag in flags if "--" in str(InputError(flag))}
    assert kept <= {"--help", "--clear", "--config"}  # Only commands have these.


def test_a_warning_names_the_argument(monkeypatch):
    said = []
    monkeypatch.setattr("rgbd_jax.data.exemplars.log.warning", said.append)
    find_exemplars([str(ROOT / "tests/formats/v1/run")], "dark", None)
    assert said[0].startswith("`near` is not used")
