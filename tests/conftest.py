import os
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

from rgbd_jax.cli.main import main
from tests.support import TINY, write_set

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=40
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the tests away from the user's cache and built datasets."""
    os.environ["RGBD_JAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["TFDS_DATA_DIR"] = str(tmp_path_factory.mktemp("tfds"))


@pytest.fixture(scope="session")
def shared():
    """Real data that may not be passed on, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is not here")
    return folder


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        capsys.readouterr()
        return Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    root = tmp_path_factory.mktemp("data") / "toy"
    write_set(root / "train", [f"a{index:02}" for index in range(24)])
    write_set(root / "test", [f"b{index}" for index in range(6)], seed=100)
    return root


@pytest.fixture(scope="session")
def trained(dataset, tmp_path_factory):
    """A finished run of a narrow RGDNet, with the recipe `fast`."""
    run = tmp_path_factory.mktemp("runs") / "small"
    arguments = [*TINY, "--model", "rgdnet", "--recipe", "fast", "--steps", "150"]
    assert (
        main(
            [
                "train",
                *arguments,
                "--learning-rate",
                "0.02",
                "--data",
                str(dataset),
                "--out",
                str(run),
            ]
        )
        == 0
    )
    return run
