"""The 2020 paper's protocol: a random draw for training, and the rest for testing."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rgbd_jax.data.samples import Split
from rgbd_jax.errors import InputError


def _unseen(split: Split, seen: set[Path]) -> Split:
    samples = [sample for sample in split.samples if sample.places[0] not in seen]
    seen.update(sample.places[0] for sample in samples)
    return dataclasses.replace(split, samples=samples)


def draw_split(
    splits: Sequence[Split], count: int, seed: int, kept_out: Sequence[Split] = ()
) -> tuple[list[Split], list[Split]]:
    """Returns `count` scenes from all the splits together, and what remains of each.

    A scene takes part once, and not at all if it is in `kept_out`.
    """
    seen = {sample.places[0] for split in kept_out for sample in split.samples}
    splits = [_unseen(split, seen) for split in splits]
    sizes = [len(split.samples) for split in splits]
    if count >= sum(sizes):
        raise InputError(
            f"--sample {count} leaves none of the {sum(sizes)} scenes to score. Lower it."
        )
    drawn = np.random.default_rng(seed).permutation(sum(sizes)) < count
    parts: dict[bool, list[Split]] = {True: [], False: []}
    for split, flags in zip(splits, np.split(drawn, np.cumsum(sizes)[:-1]), strict=True):
        for wanted, label, part in ((True, "drawn", "train"), (False, "rest", "test")):
            samples = [s for s, flag in zip(split.samples, flags, strict=True) if flag == wanted]
            if samples or (wanted and split.problems):
                name = f"{split.name} ({label})"
                parts[wanted].append(
                    dataclasses.replace(split, name=name, part=part, samples=samples)
                )
    return parts[True], parts[False]
