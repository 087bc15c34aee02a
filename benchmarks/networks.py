"""Times the networks beside a PyTorch BPGNet, at 224 px, on whatever device JAX uses.

    python benchmarks/networks.py BASELINE.py [--python TORCH_PYTHON] [--twophase RUN]

BASELINE.py takes --device, --dtype, --batch and --compile, and prints JSON with `forward_s` and
`step_s`. Weights are random unless --vgg or --dinov2 names some, so no network is needed. The rows
that need Grain are left out where it is not installed.
"""

import argparse
import dataclasses
import importlib.util
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from timing import COMMAND, apart, link, run, save_scene

from rgbd_jax.data.synthetic.scenes import generate_scene

PHOTOS = 64


def median_seconds(call: Callable[[], Any], repeats: int) -> float:
    call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def frames(count: int) -> Iterator[tuple[Any, Any, Any]]:
    """Yields 640x480 scenes."""
    for seed in range(count):
        frame = generate_scene(seed, "cluttered", 640)
        yield frame.rgb[80:560], frame.depth[80:560], frame.mask[80:560]


def write_inputs(folder: str, dinov2: str) -> tuple[str, str]:
    import jax

    from rgbd_jax.training.config import TrainingConfig
    from rgbd_jax.training.plan import Plan
    from rgbd_jax.weights import write_weights

    for index, parts in enumerate(frames(PHOTOS)):
        save_scene(Path(folder, "data"), str(index), parts)
    for model, backbone in (("bpgnet", "random"), ("bpgnet-lite", dinov2)):
        plan = Plan.of(TrainingConfig(model=model, recipe="fast", backbone=backbone)).with_origins(
            None
        )
        variables = plan.model.initial_variables(plan.spec, 0)
        write_weights(
            Path(folder, f"{model}.safetensors"), variables, dataclasses.asdict(plan.spec)
        )
    return jax.default_backend(), jax.devices()[0].device_kind


def predict(weights: str, repeats: int) -> float:
    import rgbd_jax

    predictor, inputs = rgbd_jax.load(weights), itertools.cycle(list(frames(3)))
    return median_seconds(lambda: predictor(*next(inputs)[:2], near="dark"), repeats)


def literal_windows(weights: str) -> list[float]:
    """Returns each photo's seconds with MNSSF's literal windows; the first includes compiling."""
    from rgbd_jax.predict.predictor import Predictor
    from rgbd_jax.predict.trained import read_trained

    trained = read_trained(weights)
    literal = dataclasses.replace(trained, net=trained.net.clone(windows="literal"))
    predictor, times = Predictor(literal), []
    for rgb, depth, _ in frames(3):
        start = time.perf_counter()
        predictor(rgb, depth)
        times.append(time.perf_counter() - start)
    return times


def step(repeats: int) -> float:
    """The last stage of the recipe `paper`: the whole net with SGD, as in the baseline."""
    from rgbd_jax import runtime

    runtime.lay_out_heap()
    runtime.cache_compilation()
    from rgbd_jax.images.frames import Frame
    from rgbd_jax.training.config import TrainingConfig
    from rgbd_jax.training.hosts import Devices
    from rgbd_jax.training.plan import Plan
    from rgbd_jax.training.step import make_step, start_stage

    plan, devices = Plan.of(TrainingConfig()), Devices.for_batch(1)
    span, rows = (
        plan.spans(PHOTOS)[-1],
        [plan.spec.preprocess(Frame(*f), "dark") for f in frames(4)],
    )
    batch = devices.share({name: np.stack([row[name] for row in rows]) for name in rows[0]})
    state = devices.replicate(start_stage(span, plan.model.initial_variables(plan.spec, 0)))
    update = make_step(span, plan.precision, devices)

    def once():
        nonlocal state
        state, results = update(state, batch)
        float(results["loss"])

    return median_seconds(once, repeats)


def pipeline(folder: str) -> tuple[float, float]:
    """Returns the samples a second in later epochs, and the peak memory in MB."""
    import resource

    from rgbd_jax import runtime

    runtime.one_thread_per_call()
    runtime.keep_freed_memory()
    from rgbd_jax.data.pipeline import stream_batches
    from rgbd_jax.data.sources import open_splits
    from rgbd_jax.training.config import TrainingConfig
    from rgbd_jax.training.plan import Plan

    plan, samples = Plan.of(TrainingConfig()), open_splits(folder)[0].samples
    stream = stream_batches(
        samples,
        lambda s: plan.spec.preprocess(s.read(), "dark"),
        plan.recipe.augment,
        size=4,
        seed=0,
    )
    seconds = median_seconds(lambda: [next(stream) and None for _ in range(len(samples) // 4)], 3)
    return len(samples) / seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def train(folder: Path, out: Path, vgg: str) -> tuple[float, float]:
    """Returns the seconds to the first logged step, and the peak memory in GB of a whole run."""
    options = ["--data", folder / "data", "--out", out, "--steps", "3", "--backbone", vgg]
    start, log = time.perf_counter(), out / "metrics.jsonl"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*COMMAND, "train", *options], **quiet)
    while not (log.exists() and log.stat().st_size):
        if process.poll() is not None:
            sys.exit(f"Failed: train {options}")
        time.sleep(0.05)
    return time.perf_counter() - start, os.wait4(process.pid, 0)[2].ru_maxrss * 1024 / 1e9


def compare(arguments: argparse.Namespace, folder: Path, backend: str) -> None:
    cpu = backend == "cpu"
    repeats = 7 if cpu else 50
    ours = {
        "BPGNet, prediction": apart(predict, str(folder / "bpgnet.safetensors"), repeats),
        "BPGNet, training step": apart(step, 3 if cpu else 20),
        "bpgnet-lite, prediction": apart(
            predict, str(folder / "bpgnet-lite.safetensors"), 3 * repeats
        ),
    }
    if arguments.twophase:
        ours["twophase, prediction"] = apart(predict, arguments.twophase, repeats)
    half = ["--dtype", "bfloat16"]
    peers = (
        {"float32": [], "bfloat16": half}
        if cpu
        else {"bfloat16": half, "bfloat16, compiled": [*half, "--compile"]}
    )
    device = [] if cpu else ["--device", "cuda", "--repeats", "20"]
    theirs = {}
    for name, options in peers.items():
        command = [arguments.python, arguments.baseline, *device, *options]
        try:
            theirs[name] = json.loads(
                subprocess.check_output(command, timeout=200).splitlines()[-1]
            )
        except (subprocess.SubprocessError, OSError) as error:
            print(f"PyTorch {name} is left out: {error}")
    print("| | Ours |", " | ".join(f"PyTorch BPGNet, {name}" for name in theirs), "|")
    print("|---" * (2 + len(theirs)) + "|")
    for row, seconds in ours.items():
        others = [peer["step_s" if "step" in row else "forward_s"] for peer in theirs.values()]
        cells = (f"{other:.3g} s, {other / seconds:.2f}x ours" for other in others)
        print(f"| {row} | {seconds:.3g} s |", " | ".join(cells), "|", flush=True)


def starts(arguments: argparse.Namespace, folder: Path) -> None:
    print()
    for model in ("bpgnet", "bpgnet-lite"):
        inputs = [folder / "data/RGB/0.jpg", "--depth", folder / "data/depth/0.png"]
        options = ["--weights", folder / f"{model}.safetensors", "--out", folder / "maps"]
        first, *later = (run(*COMMAND, "predict", *inputs, *options).seconds for _ in range(4))
        print(f"predict, {model}: {first:.1f} s at first, then {statistics.median(later):.1f} s")
    if not importlib.util.find_spec("grain"):
        return
    first, second = (train(folder, folder / name, arguments.vgg) for name in ("first", "second"))
    print(f"train, to the first step: {first[0]:.1f} s at first, then {second[0]:.1f} s")
    print(f"train, peak memory: {first[1]:.2f} GB at first, then {second[1]:.2f} GB")
    for copies in (4, 40):
        for path, copy in itertools.product((folder / "data").glob("*/*"), range(copies)):
            link(path, folder / str(copies) / path.parent.name / f"{copy}_{path.name}")
        rate, megabytes = apart(pipeline, str(folder / str(copies)))
        print(f"Input pipeline, {copies * PHOTOS} scenes: {rate:.0f} a second, {megabytes:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("baseline")
    parser.add_argument("--python", default=sys.executable, help="an interpreter that has PyTorch")
    parser.add_argument("--twophase", help="a run of twophase, to time it too")
    parser.add_argument("--literal", action="store_true", help="time its literal windows as well")
    parser.add_argument("--vgg", default="random", help="the --backbone for the start of training")
    parser.add_argument("--dinov2", default="random", help="the --backbone of bpgnet-lite")
    arguments = parser.parse_args()
    if not Path(arguments.baseline).is_file() or (arguments.literal and not arguments.twophase):
        parser.error("the baseline must be a file, and --literal needs --twophase")
    with tempfile.TemporaryDirectory() as name:
        os.environ["RGBD_JAX_CACHE"] = str(Path(name, "cache"))
        backend, kind = apart(write_inputs, name, arguments.dinov2)
        print(f"{backend} ({kind}), {os.cpu_count()} cores\n")
        compare(arguments, Path(name), backend)
        if backend == "cpu":
            starts(arguments, Path(name))
    if arguments.literal:
        print(
            "twophase, literal windows:",
            np.round(apart(literal_windows, arguments.twophase), 1),
            "s",
        )


if __name__ == "__main__":
    main()
