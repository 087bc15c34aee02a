"""Batches from a folder, for a training loop of one's own."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from rgbd_jax.data.audit.surveys import check
from rgbd_jax.data.augmenting import Augment, chain
from rgbd_jax.data.discovery.names import Role
from rgbd_jax.data.examples import LARGEST_SIZE, to_example
from rgbd_jax.data.pipeline import Batch, stream_batches
from rgbd_jax.data.sources import splits_of
from rgbd_jax.errors import InputError
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.frames import Untagged


def batches(
    data: str | Path,
    *,
    size: int = 224,
    batch: int = 8,
    split: Literal["train", "val", "test"] = "train",
    epochs: int | None = None,
    seed: int = 0,
    shuffle: bool = True,
    augment: Augment | None = None,
    near: Near | None = None,
    untagged: Untagged | None = None,
) -> Iterator[Batch]:
    """Returns batches of scenes, read and checked as `rgbd_jax.train` reads and checks them.

    Args:
        data: A folder, a zip archive or the name of a built dataset.
        size: The side of the square that each scene is resized to.
        batch: The number of scenes in a batch.
        split: Which split to take, if the data has splits.
        epochs: How often to go through the scenes, after which the last batch may be short. By
            default the batches never end.
        seed: Sets the order and the augmentation.
        shuffle: Whether each epoch has an order of its own.
        augment: A function from `rgbd_jax.data.augmenting`, such as `flips()`.
        near: Which way the files' depth runs. By default it is measured from the masks.
        untagged: How depth and masks line up with photos that have an EXIF orientation.

    Returns:
        Dicts of float32 arrays in [0, 1]: `rgb` of shape (batch, size, size, 3), and `depth` and
        `mask` with one channel. Depth has near = high, and is left out if the data has none.
    """
    if not 0 < size <= LARGEST_SIZE or batch < 1 or (epochs is not None and epochs < 1):
        raise InputError(
            f"size must be from 1 to {LARGEST_SIZE}, and batch and epochs at least 1; got {size}, "
            f"{batch} and {epochs}."
        )
    splits = splits_of([str(data)], split, untagged)
    has_depth = any("depth" in each.roles for each in splits)
    roles: list[Role] = ["depth", "mask"] if has_depth else ["mask"]
    surveys = check(splits, as_near(near), roles=roles, needs_polarity=True)
    stream = stream_batches(
        [sample for found in surveys for sample in found.split.samples],
        lambda sample: to_example(sample.read(), sample.near, size),
        augment or chain(),
        size=batch,
        seed=seed,
        shuffle=shuffle,
        epochs=epochs,
    )
    return ({name: _as_floats(rows[name]) for name in ("rgb", *roles)} for rows in stream)


def _as_floats(rows: np.ndarray) -> np.ndarray:
    return rows / np.float32(255) if rows.dtype == np.uint8 else rows
