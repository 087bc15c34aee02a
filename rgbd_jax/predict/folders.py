"""Writing a map for each photo of a folder."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.data.names import folder_role
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import write_png
from rgbd_jax.parallel import map_readable, progress

log = logging.getLogger(__name__)

_OURS = ".written-by-rgbd-jax"  # Lets a job resume in a folder that is named as inputs are.


def check_outputs(split: Split, out: Path) -> None:
    """Raises InputError if maps in `out` could replace photos, depth maps or masks."""
    if not out.is_dir():
        return
    folders = {Path(name).parent for sample in split.samples for name in sample.files}
    holds_inputs = any(folder.exists() and out.samefile(folder) for folder in folders)
    siblings = {folder_role(path.name) for path in out.resolve().parent.iterdir()} - {None}
    in_dataset = folder_role(out.resolve().name) and len(siblings) > 1 and any(out.iterdir())
    if holds_inputs or (in_dataset and not (out / _OURS).exists()):
        raise InputError(
            f"{out} holds input files, which maps could replace. Choose another --out."
        )


def make_folder(out: Path) -> None:
    """Makes a folder for maps."""
    out.mkdir(parents=True, exist_ok=True)
    if folder_role(out.resolve().name):
        (out / _OURS).touch()


def write_maps(
    split: Split,
    out: Path,
    compute: Callable[[Sample, Frame], Shaped[np.ndarray, "h w"]],
    workers: int | None = None,
) -> None:
    """Writes `out/<stem>.png` for each good scene, then raises InputError for all the others."""

    def write(sample: Sample) -> None:
        frame = sample.read()
        with about(f"{sample.files[0]}:"):
            write_png(out / f"{sample.name}.png", compute(sample, frame))

    make_folder(out)
    problems = list(split.problems)
    pending = progress(split.samples, "Writing maps")
    log.info(f"Wrote {len(list(map_readable(write, pending, problems, workers)))} map(s) to {out}")
    refuse(problems)
