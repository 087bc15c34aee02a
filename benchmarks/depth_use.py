"""Scores weights with a set's depth, without it, and with false depth.

    python benchmarks/depth_use.py DATA ... [--weights RUN] [--conditions none swapped]

DATA `hidden` is 100 generated scenes whose object has the wall's colours. For each condition, it
prints the mean S, the share of scenes on which that beats the set's own depth, and the mean rating.
"""

import argparse

import numpy as np

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax._util.parallel import thread_map
from rgbd_jax.data.sources import scoring_splits
from rgbd_jax.data.synthetic.scenes import generate_scene
from rgbd_jax.evaluation.degradations import DEPTH
from rgbd_jax.images.depth import normalise_depth
from rgbd_jax.images.frames import Frame

CONDITIONS = {
    "own": lambda depth, other, rng: depth,
    "none": lambda depth, other, rng: None,
    "noise": lambda depth, other, rng: rng.random(depth.shape, np.float32),
    **{name.removeprefix("depth "): spoil for name, spoil in DEPTH.items()},
}


def measure(predictor: rgbd_jax.Predictor, frames: list[Frame], condition: str) -> np.ndarray:
    def one(index: int) -> tuple[float, float]:
        frame, other = frames[index], frames[index - len(frames) // 2]
        rng = np.random.default_rng(index)
        depth = CONDITIONS[condition](
            normalise_depth(frame.depth), lambda: normalise_depth(other.depth), rng
        )
        found = predictor.detect(frame.rgb, None if depth is None else depth + 1)
        rating = np.nan if found.depth_rating is None else found.depth_rating
        return rgbd_jax.metrics.score(found.saliency, frame.mask)["s_measure"], rating

    return np.array(list(thread_map(one, range(len(frames))))).T


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", nargs="+")
    parser.add_argument("--weights", help="any that need no --near")
    parser.add_argument("--conditions", nargs="+", choices=CONDITIONS, default=["none"])
    arguments = parser.parse_args()
    runtime.keep_freed_memory()
    predictor = rgbd_jax.load(arguments.weights)
    for data in arguments.data:
        if data == "hidden":
            frames = [generate_scene(10_000 + seed, "colour-fails", 320) for seed in range(100)]
        else:
            frames = [sample.read() for split in scoring_splits([data]) for sample in split.samples]
        results = {c: measure(predictor, frames, c) for c in ["own", *arguments.conditions]}
        for condition, (scores, ratings) in results.items():
            print(
                f"{data} ({len(frames)}), depth {condition}: S {scores.mean():.4f}, beats own "
                f"on {(scores > results['own'][0]).mean():.0%}, rating {ratings.mean():.2f}"
            )


if __name__ == "__main__":
    main()
