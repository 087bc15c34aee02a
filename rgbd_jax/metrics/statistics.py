"""Confidence intervals for mean scores, and a test of whether two methods differ.

Both use NumPy alone, because importing `scipy.stats` takes longer than scoring a small set.
"""

from collections.abc import Callable, Mapping

import numpy as np
from jaxtyping import Float

RESAMPLES = 2000
PERMUTATIONS = 10_000
_BLOCK = 2**18  # Random numbers held at a time.

Columns = Mapping[str, Float[np.ndarray, " images"]]


def _weighted_sums(
    table: Float[np.ndarray, "images k"], draws: int, draw: Callable[[int], np.ndarray]
) -> Float[np.ndarray, "draws k"]:
    rows = max(_BLOCK // len(table), 1)
    return np.concatenate([draw(min(rows, draws - done)) @ table for done in range(0, draws, rows)])


def confidence_intervals(columns: Columns, seed: int = 0) -> dict[str, tuple[float, float]]:
    """Estimates a 95% interval for each mean score, by a percentile bootstrap over the images.

    Args:
        columns: Each score's value for every image, such as `Summary.per_image`. NaN is left out.
        seed: The seed of the resampling.

    Returns:
        The low and high ends of the interval, by score. A score that is all NaN has no entry.
    """
    table = np.stack(list(columns.values()), 1)
    rng, count = np.random.default_rng(seed), len(table)

    def multiplicities(rows: int) -> np.ndarray:
        picks = rng.integers(count, size=(rows, count)) + count * np.arange(rows)[:, None]
        return np.bincount(picks.ravel(), minlength=rows * count).reshape(rows, count).astype(float)

    both = np.hstack([np.nan_to_num(table), ~np.isnan(table)])
    totals, sizes = np.split(_weighted_sums(both, RESAMPLES, multiplicities).T, 2)
    intervals = {}
    for name, total, size in zip(columns, totals, sizes, strict=True):
        if size.any():
            means = np.sort(total[size > 0] / size[size > 0])
            tail = len(means) // 40
            intervals[name] = float(means[tail]), float(means[-1 - tail])
    return intervals


def paired_test(first: Columns, second: Columns, seed: int = 0) -> dict[str, dict[str, float]]:
    """Tests whether two methods score differently on the same images.

    Args:
        first: One method's scores for every image, such as `Summary.per_image`.
        second: The other method's scores, for the same images in the same order.
        seed: The seed of the resampling and of the permutations.

    Returns:
        A dict for each score that both methods have. It holds the mean `difference` (first minus
        second), the `low` and `high` ends of its 95% bootstrap interval, and the two-sided `p` of a
        permutation test that swaps the two methods image by image.
    """
    differences = {name: first[name] - second[name] for name in first if name in second}
    intervals = confidence_intervals(differences, seed)
    table = np.nan_to_num(np.stack([differences[name] for name in intervals], 1))
    rng = np.random.default_rng(seed)
    sums = _weighted_sums(
        table, PERMUTATIONS, lambda rows: rng.choice((-1.0, 1.0), (rows, len(table)))
    )
    as_extreme = (np.abs(sums) >= np.abs(table.sum(0)) - 1e-12).sum(0)
    return {
        name: {
            "difference": float(np.nanmean(differences[name])),
            "low": low,
            "high": high,
            "p": float((extreme + 1) / (PERMUTATIONS + 1)),
        }
        for (name, (low, high)), extreme in zip(intervals.items(), as_extreme, strict=True)
    }
