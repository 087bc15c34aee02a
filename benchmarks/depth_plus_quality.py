"""Scores Depth+ against sensor depth and masks, beside simple baselines.

    python benchmarks/depth_plus_quality.py TRAIN [TEST] --near dark [--every 5]

The exemplars are TRAIN. Without TEST, each training photo is estimated from the others.
"""

import argparse
import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np
import scipy.stats

from rgbd_jax import images, metrics, transfer
from rgbd_jax._util.parallel import thread_map
from rgbd_jax.data import Sample, open_splits
from rgbd_jax.data.exemplars import find_exemplars

RING = 0.1  # The width of an object's surroundings, as a share of the photo's longer side.


def load(sample: Sample, near: images.Near) -> transfer.Exemplar:
    frame = sample.read()
    depth = images.normalise_depth(frame.depth, near)
    return transfer.Exemplar(sample.name, frame.rgb, depth, frame.mask)


def separation(depth: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    """Compares an object with the ring around it, in a map stretched to [0, 1].

    Returns the difference of their means, and the chance that a pixel of the object is the higher.
    """
    distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5)
    ring = ~mask & (distance <= RING * max(mask.shape))
    if not mask.any() or not ring.any():
        return np.nan, np.nan
    depth = cv2.normalize(depth, None, 0, 1, cv2.NORM_MINMAX)
    wins = scipy.stats.mannwhitneyu(depth[mask], depth[ring], method="asymptotic").statistic
    return depth[mask].mean() - depth[ring].mean(), wins / mask.sum() / ring.sum()


def score_photo(
    truth: transfer.Exemplar, database: transfer.Database, means: tuple[np.ndarray, np.ndarray]
) -> dict[str, float]:
    random_settings = dataclasses.replace(database.settings, retrieval="random")
    control = transfer.estimate(truth.rgb, dataclasses.replace(database, settings=random_settings))
    result = transfer.estimate(truth.rgb, database)
    depths = {
        "mean training depth": means[0],
        "average of the retrieved": np.mean([each.depth for each in result.exemplars], axis=0),
        "cD": result.coarse_depth,
        "Depth-": result.depth_minus,
        "Depth-, random retrieval": control.depth_minus,
        "Depth+": result.depth_plus,
    }
    saliencies = {
        "mean training mask": means[1],
        "average of the retrieved": np.mean([each.mask for each in result.exemplars], axis=0),
        "cS before weighting": result.coarse_saliency,
        "cS": result.saliency,
        "cS, random retrieval": control.saliency,
    }
    scores = {}
    for name, depth in depths.items():
        pair = images.resize(depth, truth.depth.shape).ravel(), truth.depth.ravel()
        scores[f"correlation | {name}"] = np.corrcoef(*pair)[0, 1]
    for name, saliency in saliencies.items():
        measured = metrics.score(saliency.astype(np.float32), truth.mask, weighted_f=False)
        scores[f"S | {name}"] = measured["s_measure"]
    mask = images.resize(truth.mask, truth.depth.shape)
    for name, depth in (
        ("Depth-", result.depth_minus),
        ("Depth+", result.depth_plus),
        ("sensor", truth.depth),
    ):
        step, chance = separation(images.resize(depth, mask.shape), mask)
        scores[f"step | {name}"], scores[f"AUC | {name}"] = step, chance
    return scores


def report_quality(
    photos: Sequence[Sample], database: transfer.Database, near: images.Near
) -> None:
    depths, masks = database.tables["depth"], database.tables["mask"]
    means = depths.mean(axis=0) / 65535, masks.mean(axis=0)
    rows = list(thread_map(lambda sample: score_photo(load(sample, near), database, means), photos))
    print(f"{len(rows)} photos, {len(database)} exemplars; mean and its standard error")
    for name in sorted(rows[0], key=lambda name: name.split(" | ")[0]):
        values = np.array([row[name] for row in rows], float)
        error = scipy.stats.sem(values, nan_policy="omit")
        print(f"{name:45} {np.nanmean(values):.3f} +- {error:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train")
    parser.add_argument("test", nargs="?")
    parser.add_argument("--near", choices=["dark", "bright"], required=True)
    parser.add_argument("--every", type=int, default=1, help="use every so many of the photos")
    options = parser.parse_args()
    photos = open_splits(options.test or options.train)[0].samples[:: options.every]
    report_quality(photos, find_exemplars([options.train], options.near), options.near)


if __name__ == "__main__":
    main()
