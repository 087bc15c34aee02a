"""Times whole commands and the public functions, on small, large and many generated scenes.

    python benchmarks/commands.py [--many 10000] [--weights RUN] [--only predict eval]

A cold run is as the first after installing, except that the backbone is already downloaded.
The many photos are 50 scenes, each tinted in many ways so that no cache can serve one for another.
"""

import argparse
import contextlib
import functools
import os
import shutil
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from timing import COMMAND, Usage, apart, link, run, save_scene

import rgbd_jax
from rgbd_jax.data.synthetic.scenes import generate_scene
from rgbd_jax.images.frames import read_photo
from rgbd_jax.images.pixels import resize, resize_labels

SIZES = {"64 px": (64, 64), "640x480": (480, 640), "24 MP": (4000, 6000)}
DISTINCT = 50


def scene(seed: int, shape: tuple[int, int]) -> tuple[np.ndarray, ...]:
    frame = generate_scene(seed, "cluttered", 640)
    grain = np.random.default_rng(seed).integers(8, size=(*shape, 3), dtype=np.uint8)
    rgb = np.maximum(resize(frame.rgb, shape), grain) - grain
    return rgb, resize_labels(frame.depth, shape)[..., 0], resize(frame.mask, shape)


def write_inputs(many: int) -> None:
    for name, shape in SIZES.items():
        save_scene(Path(name), "0", scene(0, shape))
    shapes = np.random.default_rng(0).integers(64, 1100, (DISTINCT, 2))
    for index, shape in enumerate(shapes):
        save_scene(Path("mixed"), f"{index}", scene(index + 1, tuple(shape)))
        save_scene(Path("alike"), f"{index}", scene(index + 1, SIZES["640x480"]))
    Path("many/RGB").mkdir(parents=True)
    for index in range(many):
        turn, original = divmod(index, DISTINCT)
        for kind in ("depth", "GT"):
            link(Path(f"alike/{kind}/{original}.png"), Path(f"many/{kind}/{index}.png"))
        tint = 2 * np.array([turn // 64, turn // 8 % 8, turn % 8], np.uint8) + 2
        rgb = np.maximum(read_photo(f"alike/RGB/{original}.jpg"), tint) - tint
        Image.fromarray(rgb).save(f"many/RGB/{index}.jpg")


def commands(weights: str) -> dict[str, Callable[[str], list[str]]]:
    predict = ["--weights", weights, "--outputs", "map", "mask", "cutout"]
    return {
        "predict": lambda data: ["predict", data, *predict, "--out", f"out/{data}"],
        "eval": lambda data: ["eval", "--pred", f"out/{data}", "--gt", data, "--out", "report"],
        "audit": lambda data: ["audit", data, "--out", "audit"],
        "depth-plus": lambda data: ["depth-plus", data, "--database", "alike", "--out", "plus"],
    }


def run_anew(*arguments: str, **environment: str) -> Usage:
    shutil.rmtree("run", ignore_errors=True)  # A finished run would have nothing to do.
    return run(*arguments, **environment)


def report(title: str, *arguments: str) -> None:
    usage = run_anew(*arguments)
    print(f"| {title} | | {usage.seconds:.1f} s | {usage.megabytes:.0f} MB |")


def cold_and_warm(title: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        empty = {"RGBD_JAX_CACHE": cache, "NUMBA_CACHE_DIR": cache}
        cold, warm = (run_anew(*arguments, **empty) for _ in range(2))
    print(f"| {title} | {cold.seconds:.2f} s | {warm.seconds:.2f} s | {cold.megabytes:.0f} MB |")


def time_commands(weights: str, only: list[str]) -> None:
    print("| Command | Cold | Warm | Peak memory |\n|---|---|---|---|")
    cold_and_warm("`--help`", *COMMAND, "--help")
    cold_and_warm("`import rgbd_jax`", sys.executable, "-c", "import rgbd_jax")
    for name, arguments in commands(weights).items():
        if name not in only:
            continue
        run(*COMMAND, *arguments("640x480"))  # Fills the cache for the rows that run once.
        for data in ("64 px", "24 MP"):
            cold_and_warm(f"`{name}`, one at {data}", *COMMAND, *arguments(data))
        report(f"`{name}`, 50 of mixed sizes", *COMMAND, *arguments("mixed"))
        report(f"`{name}`, the many at 640x480", *COMMAND, *arguments("many"))
    if "export" in only:
        for out in ("w.safetensors", "w.onnx"):
            cold_and_warm(
                f"`export`, {out}", *COMMAND, "export", "--weights", weights, "--out", out
            )


def time_training(only: list[str]) -> None:
    """Takes a few small steps, so that the times are those of starting, saving and scoring."""
    short = ["--recipe", "fast", "--size", "64", "--steps", "4"]
    rows = {"train": [], "ablate": ["--rows", "b-r", "b-d", "--test", "mixed"]}
    for name in (name for name in rows if name in only):
        command = [*COMMAND, name, *short, *rows[name], "--out", "run", "--data"]
        cold_and_warm(f"`{name}`, 50 at 640x480", *command, "alike")
        run_anew(*command, "alike")  # Fills the cache for the rows that run once.
        report(f"`{name}`, one at 24 MP", *command, "24 MP", "--near", "dark")
        if name == "train":
            report("`train`, the many at 640x480", *command, "many")


def functions(weights: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    from rgbd_jax.data.exemplars import find_exemplars

    start = time.perf_counter()
    predictor = rgbd_jax.load(weights)
    print(f"\n`load`, with its imports: {time.perf_counter() - start:.2f} s\n")
    database = find_exemplars(["alike"])
    yield "A predictor's call", lambda rgb, depth, mask: predictor(rgb, depth, "dark")
    yield "With `.cutout`", lambda rgb, depth, mask: predictor.detect(rgb, depth, "dark").cutout
    yield "`normalise_depth`", lambda rgb, depth, mask: rgbd_jax.images.normalise_depth(depth)
    yield "`metrics.score`", lambda rgb, depth, mask: rgbd_jax.metrics.score(rgb[..., 0], mask)
    yield "`transfer.estimate`", lambda rgb, depth, mask: rgbd_jax.transfer.estimate(rgb, database)


def time_functions(weights: str) -> None:
    rows, scenes = list(functions(weights)), [scene(0, shape) for shape in SIZES.values()]
    print("| Function | First call |", " | ".join(SIZES), "|\n|---|---|---|---|---|")
    for title, function in rows:
        calls = [functools.partial(function, *each) for each in (scenes[0], *scenes)]
        seconds = [
            min(timeit.repeat(call, number=1, repeat=2 if i else 1)) for i, call in enumerate(calls)
        ]
        print(f"| {title} |", " | ".join(f"{each:.2g} s" for each in seconds), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parts = [*commands(""), "export", "train", "ablate", "functions"]
    parser.add_argument("--many", type=int, default=10_000)
    parser.add_argument("--weights", type=os.path.abspath, help="any that need no --near")
    parser.add_argument(
        "--only", nargs="+", choices=parts, default=parts, help="eval needs predict"
    )
    arguments = parser.parse_args()
    weights = arguments.weights or "shipped"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["RGBD_JAX_CACHE"] = str(Path("cache").absolute())
        # Apart, since a command's peak memory starts from that of the process that starts it.
        apart(write_inputs, arguments.many)
        time_commands(weights, arguments.only)
        time_training(arguments.only)
        if "functions" in arguments.only:
            time_functions(weights)


if __name__ == "__main__":
    main()
