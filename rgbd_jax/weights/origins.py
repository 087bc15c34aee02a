"""Finding out what a run or a weights file was trained on."""

from pathlib import Path

import numpy as np

from rgbd_jax._util.runs import Run
from rgbd_jax.images.copies import find_copies
from rgbd_jax.images.hashes import hash_photos
from rgbd_jax.weights.files import SHIPPED, read_header, read_training_data, weights_path
from rgbd_jax.weights.training_data import TrainingData

# The shipped file is of version 1. This one has its hashes and its `weights_crc32`, and no net.
SHIPPED_TRAINING = SHIPPED.with_name("bpgnet-lite-training.safetensors")


def training_data_of(weights: str | Path | None) -> TrainingData | None:
    """Returns what a run, a weights file or `shipped` was trained on, or None if nothing says.

    A file of version 1 has no hashes. It takes those of the shipped weights, or of the run that it
    lies in, only if it holds the same variables as they do.
    """
    path = weights_path(weights).resolve()
    run = Run(path.parent)
    if not path.exists():  # The run has not finished.
        return training_data_of_run(run)
    if stored := read_training_data(path):
        return stored
    header = read_header(path)
    if header["crc32"] == read_header(SHIPPED_TRAINING)["weights_crc32"]:
        return read_training_data(SHIPPED_TRAINING)
    if not (run.record.exists() and run.weights.exists()):
        return None
    spec = run.read()["spec"]
    same_net = all(header.get(key) == spec[key] for key in ("model", "options"))
    is_its_own = same_net and header["crc32"] == read_header(run.weights)["crc32"]
    return training_data_of_run(run) if is_its_own else None


def training_data_of_run(run: Run) -> TrainingData | None:
    """Returns what a run's own files say, or None if its signatures were deleted."""
    if (signatures := run.read_signatures()) is None:
        return None
    record = run.read()
    # After its own photos come its exemplars, which are usually the same ones at another size.
    own, others = np.split(signatures, [sum(split["count"] for split in record["data"]["splits"])])
    hashes = [hash_photos(own), hash_photos(np.delete(others, find_copies(others, own)[:, 0], 0))]
    if (inherited := run.read_inherited_hashes()) is not None:
        hashes.append(inherited)
    elif record["settings"].get("init") == "shipped" and (shipped := training_data_of(SHIPPED)):
        hashes.append(shipped.hashes)  # Release 0.1.0 inherited nothing from them.
    return TrainingData(np.unique(np.concatenate(hashes), axis=0), record["data"]["fingerprint"])
