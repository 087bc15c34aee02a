"""Writing a map for each photo of a folder."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Float

from rgbd_jax.data.names import folder_role
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import write_png
from rgbd_jax.parallel import map_readable, progress

log = logging.getLogger(__name__)


def check_outputs(split: Split, out: Path) -> None:
    """Raises InputError if the maps could replace the inputs or masks, or be taken for them."""
    folders = {Path(name).parent for sample in split.samples for name in sample.files}
    if not out.exists():
        return
    beside = folder_role(out.name) and any(
        out.resolve().parent == f.resolve().parent for f in folders
    )
    if any(folder.exists() and out.samefile(folder) for folder in folders) or beside:
        raise InputError(
            f"{out} holds input files, which maps could replace. Choose another --out."
        )


def write_maps(
    split: Split, out: Path, compute: Callable[[Sample, Frame], Float[np.ndarray, "h w"]]
) -> None:
    """Writes `out/<stem>.png` for each good scene, then raises InputError for all the others."""

    def write(sample: Sample) -> None:
        write_png(out / f"{sample.name}.png", compute(sample, sample.read()))

    problems = list(split.problems)
    written = sum(1 for _ in map_readable(write, progress(split.samples, "Writing maps"), problems))
    log.info(f"Wrote {written} map(s) to {out}")
    refuse(problems)
