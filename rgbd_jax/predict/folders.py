"""Writing a map for each photo of a folder."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.data.folders import pictures_in
from rgbd_jax.data.names import folder_role, is_picture
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError, about, refuse
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.marks import MARKED_WITHIN, is_marked, mark
from rgbd_jax.images.pixels import encode_png
from rgbd_jax.parallel import map_readable, progress
from rgbd_jax.storage import replacing

log = logging.getLogger(__name__)


def check_outputs(split: Split, out: Path, folders: Iterable[Path]) -> None:
    """Raises InputError if a PNG for each scene, in `folders` of `out`, could spoil users' files.

    Only our own unedited outputs are replaced.
    """
    if not out.is_dir() and is_picture(out):
        raise InputError(f"--out takes a folder, and {out} is named as a picture.")
    if not (existing := list(filter(Path.is_dir, folders))):
        return
    files = [Path(name) for sample in split.samples for name in sample.files]
    inputs = {file.parent for file in files} | {f.resolve().parent for f in files if f.is_symlink()}
    for folder in existing:
        if any(other.exists() and folder.samefile(other) for other in inputs):
            raise InputError(
                f"{folder} holds input files, which maps could replace. Choose another --out."
            )
        earlier = [p for s in split.samples if (p := folder / f"{s.name}.png").is_file()]
        # In a folder that is named as inputs are, a new file too could be taken for one.
        others = pictures_in(folder) if folder_role(folder.resolve().name) else []
        for path in dict.fromkeys([*earlier, *(Path(file.name) for file in others)]):
            if not _is_replaceable(path):
                raise InputError(
                    f"{folder} holds input files, or outputs that were edited or are another "
                    f"program's, such as {path.name}. Choose another --out, or move them away."
                )
        if earlier:
            log.info(f"Replacing {len(earlier)} earlier output(s) in {folder}")


def _is_replaceable(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(MARKED_WITHIN)
    return is_marked(start) or len(start) < MARKED_WITHIN  # No whole PNG is so short.


def write_output(path: Path, pixels: Shaped[np.ndarray, "h w ..."]) -> None:
    """Writes a PNG that is marked as ours."""
    with replacing(path) as partial:
        partial.write_bytes(mark(encode_png(pixels)))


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
