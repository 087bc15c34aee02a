"""Times whole commands and the public functions, on small, large and many generated scenes.

    python benchmarks/commands.py [--many 10000] [--weights RUN] [--only predict eval]

A cold run starts with an empty cache folder; Numba's cache and the downloaded backbone are kept.
The many scenes repeat 50, so `depth-plus` finds most of them in its cache.
"""

import argparse
import concurrent.futures
import contextlib
import functools
import os
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from timing import COMMAND, link, run, save_scene

import rgbd_jax
from rgbd_jax.data.scenes import generate_scene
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
    for index in range(many):
        for path in Path("alike").glob(f"*/{index % DISTINCT}.*"):
            link(path, Path("many", path.parent.name, f"{index}{path.suffix}"))


def commands(weights: str) -> dict[str, Callable[[str], list[str]]]:
    predict = ["--weights", weights, "--outputs", "map", "mask", "cutout"]
    return {
        "predict": lambda data: ["predict", data, *predict, "--out", f"out/{data}"],
        "eval": lambda data: ["eval", "--pred", f"out/{data}", "--gt", data, "--out", "report"],
        "audit": lambda data: ["audit", data, "--out", "audit"],
        "depth-plus": lambda data: ["depth-plus", data, "--database", "alike", "--out", "plus"],
    }


def cold_and_warm(title: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (run(*arguments, RGBD_JAX_CACHE=cache) for _ in range(2))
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
        for data in ("mixed", "many"):
            count, usage = len(list(Path(data, "RGB").iterdir())), run(*COMMAND, *arguments(data))
            title = f"`{name}`, {count} " + ("of mixed sizes" if data == "mixed" else "at 640x480")
            print(f"| {title} | | {usage.seconds:.1f} s | {usage.megabytes:.0f} MB |")
    if "export" in only:
        for out in ("w.safetensors", "w.onnx"):
            cold_and_warm(
                f"`export`, {out}", *COMMAND, "export", "--weights", weights, "--out", out
            )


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
    parts = [*commands(""), "export", "functions"]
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
        with concurrent.futures.ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs, arguments.many).result()
        time_commands(weights, arguments.only)
        if "functions" in arguments.only:
            time_functions(weights)


if __name__ == "__main__":
    main()
