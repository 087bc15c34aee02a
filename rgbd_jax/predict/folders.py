"""Writing a map for each photo of a folder."""

import logging
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.data.names import WRITTEN, folder_role, is_picture
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.files import is_clutter
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.pixels import encode_png
from rgbd_jax.parallel import map_readable, progress
from rgbd_jax.storage import replacing

log = logging.getLogger(__name__)


def check_outputs(split: Split, out: Path) -> None:
    """Raises InputError if maps in `out` could replace photos, depth maps or masks."""
    if not out.is_dir():
        if is_picture(out):
            raise InputError(f"--out takes a folder, and {out} is named as a picture.")
        return
    files = [Path(name) for sample in split.samples for name in sample.files]
    folders = {file.parent for file in files} | {
        f.resolve().parent for f in files if f.is_symlink()
    }
    if any(folder.exists() and out.samefile(folder) for folder in folders):
        raise InputError(
            f"{out} holds input files, which maps could replace. Choose another --out."
        )
    pictures = [path for path in out.iterdir() if is_picture(path)]
    maps = {path.stem for path in pictures if path.suffix == ".png"}
    if partner := next((p for p in pictures if p.suffix != ".png" and p.stem in maps), None):
        raise InputError(
            f"{out} holds input files, such as {partner.name} with its {partner.stem}.png, which "
            "maps could replace. Choose another --out."
        )
    if folder_role(out.resolve().name):
        ours = set((out / WRITTEN).read_text().split()) if (out / WRITTEN).exists() else set()
        for path in pictures:
            if not is_clutter(path.name) and _digest(path.read_bytes()) not in ours:
                raise InputError(
                    f"{out} holds input files, or outputs that were edited, such as {path.name}. "
                    "Choose another --out."
                )


def _digest(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def write_output(path: Path, pixels: Shaped[np.ndarray, "h w ..."]) -> None:
    """Writes a PNG. In a folder that is named as inputs are, it notes that the file is ours."""
    data = encode_png(pixels)
    with replacing(path) as partial:
        partial.write_bytes(data)
        if folder_role(path.parent.resolve().name):
            with (path.parent / WRITTEN).open("a") as record:
                record.write(f"\n{_digest(data)}\n")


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
            write_output(out / f"{sample.name}.png", compute(sample, frame))

    out.mkdir(parents=True, exist_ok=True)
    problems = list(split.problems)
    pending = progress(split.samples, "Writing maps")
    log.info(f"Wrote {len(list(map_readable(write, pending, problems, workers)))} map(s) to {out}")
    refuse(problems)
