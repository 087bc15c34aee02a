"""A folder with some PNG files for each photo, in which only that photo's own are replaced."""

import dataclasses
import hashlib
import logging
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Shaped

from rgbd_jax._util.storage import replacing
from rgbd_jax.data.discovery.folders import pictures_in
from rgbd_jax.data.discovery.names import folder_role, is_picture
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError
from rgbd_jax.images.marks import MARKED_WITHIN, is_marked, mark, marked_origin
from rgbd_jax.images.pixels import encode_png

log = logging.getLogger(__name__)

# The subfolder of each kind of picture.
FOLDERS = {
    "map": "",
    "mask": "masks",
    "cutout": "cutouts",
    "overlay": "overlays",
    "depth-plus": "",
    "stages": "stages",
}
_HASH = 8  # Bytes.


def origin(sample: Sample, kind: str) -> bytes:
    """Returns a hash of the photo's folder, and then one of its name with a kind of output."""
    photo = sample.places[0]
    parts = (photo.parent, f"{kind}/{photo.name}")
    return b"".join(hashlib.sha256(os.fsencode(part)).digest()[:_HASH] for part in parts)


@dataclasses.dataclass(frozen=True)
class Outputs:
    """The `kinds` of pictures that a command writes under `out` for some samples."""

    out: Path
    kinds: Collection[str]
    samples: Sequence[Sample]

    def path(self, sample: Sample, kind: str) -> Path:
        """Returns where a picture goes."""
        return self.out / FOLDERS[kind] / f"{sample.name}.png"

    def claim(self) -> None:
        """Makes the folders, or raises InputError if writing there could spoil any other file."""
        if not self.out.is_dir() and is_picture(self.out):
            raise InputError(f"--out takes a folder, and {self.out} is named as a picture.")
        folders = {kind: self.out / FOLDERS[kind] for kind in self.kinds}
        for kind, folder in folders.items():
            if folder.is_dir():
                self._check_apart_from_inputs(folder)
                self._check_earlier(kind, folder)
        for folder in folders.values():
            folder.mkdir(parents=True, exist_ok=True)

    def _check_apart_from_inputs(self, folder: Path) -> None:
        files = [Path(name) for sample in self.samples for name in sample.files]
        inputs = {f.parent for f in files} | {f.resolve().parent for f in files if f.is_symlink()}
        if any(other.exists() and folder.samefile(other) for other in inputs):
            raise InputError(
                f"{folder} holds input files, which maps could replace. Choose another --out."
            )
        # In a folder that is named as inputs are, a new file too could be taken for one.
        for file in pictures_in(folder) if folder_role(folder.resolve().name) else []:
            if _origin_of(Path(file.name)) is None:
                raise _foreign(Path(file.name))

    def _check_earlier(self, kind: str, folder: Path) -> None:
        earlier = [sample for sample in self.samples if os.path.lexists(self.path(sample, kind))]
        for sample in earlier:
            if (found := _origin_of(path := self.path(sample, kind))) is None:
                raise _foreign(path)
            if found and found != origin(sample, kind):
                raise InputError(
                    f"{path} is not the {kind} of {sample.files[0]}: it came from a photo at "
                    "another path, or is another kind of output. Choose another --out, or delete "
                    "the earlier outputs."
                )
        if earlier:
            log.info(f"Replacing {len(earlier)} earlier output(s) in {folder}")

    def write(
        self,
        sample: Sample,
        kind: str,
        pixels: Shaped[np.ndarray, "h w ..."],
        profile: bytes | None = None,
    ) -> None:
        """Writes one picture, marked with its origin."""
        with replacing(self.path(sample, kind)) as partial:
            partial.write_bytes(mark(encode_png(pixels), origin(sample, kind), profile))

    def name_stale(self, written: Collection[str], *, whole_folder: bool) -> None:
        """Warns of the earlier outputs that were not written again and may no longer fit.

        Args:
            written: The names of the samples that were written.
            whole_folder: Whether the samples are all that their folder holds, so that its other
                outputs are those of photos that are gone.
        """
        for subfolder in dict.fromkeys(FOLDERS.values()):
            fresh = written if subfolder in [FOLDERS[kind] for kind in self.kinds] else ()
            if stale := list(self._left_in(self.out / subfolder, set(fresh), whole_folder)):
                log.warning(
                    f"{len(stale)} earlier output(s) in {self.out / subfolder} were not written "
                    f"again and may be stale, such as {stale[0].name}."
                )

    def _left_in(self, folder: Path, fresh: set[str], whole_folder: bool) -> Iterator[Path]:
        names = {sample.name for sample in self.samples}
        one_of_each = {Path(sample.files[0]).parent: sample for sample in self.samples}
        sources = {origin(sample, "")[:_HASH] for sample in one_of_each.values()}
        stems = {path.stem for path in folder.glob("*.png")} if whole_folder else names
        for stem in sorted(stems - fresh):
            found = _origin_of(path := folder / f"{stem}.png")
            if found is not None and (stem in names or found[:_HASH] in sources):
                yield path


def _origin_of(path: Path) -> bytes | None:
    """Returns the origin in a file's mark, or None unless it is an unedited output of ours."""
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        start = file.read(MARKED_WITHIN)
    if is_marked(start):
        return marked_origin(start)
    return None if start else b""  # A power cut can leave a new file empty.


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path.parent} holds input files, or outputs that were edited or are another program's, "
        f"such as {path.name}. Choose another --out, or move them away."
    )
