"""Opening a folder or archive as splits of samples."""

import contextlib
import functools
import logging
from pathlib import Path

from rgbd_jax.data.benchmarks import BENCHMARKS, benchmark_in
from rgbd_jax.data.discovery.layouts import EXPECTED_TREE, discover
from rgbd_jax.data.discovery.names import is_picture, split_of
from rgbd_jax.data.discovery.shelves import Shelf
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError
from rgbd_jax.images.frames import Untagged, read_frame
from rgbd_jax.images.locations import File, list_files
from rgbd_jax.images.marks import is_marked

log = logging.getLogger(__name__)


def find_shelves(root: Path, *, masks_alone: bool = False, flat: bool = False) -> list[Shelf]:
    """Returns the shelves under `root`, and logs a warning for whatever was left out."""
    layout = discover(root, masks_alone=masks_alone, flat=flat)
    for note in layout.notes:
        log.warning(note)
    return layout.shelves


def open_folder(root: Path, untagged: Untagged | None = None) -> list[Split]:
    """Returns a split for each folder of scenes under `root`, without reading any picture."""
    if not (shelves := find_shelves(root)):
        raise InputError(f"{root} holds no pictures. Lay it out like this:\n{EXPECTED_TREE}")
    return [open_shelf(root, shelf, untagged) for shelf in shelves]


def open_shelf(root: Path, shelf: Shelf, untagged: Untagged | None = None) -> Split:
    """Turns a shelf's complete groups into samples, and the others into problems."""
    source = root / shelf.folder
    samples, problems, roles = [], [*shelf.problems, *shelf.unread_depth], shelf.roles
    for group in shelf.groups:
        if wrong := group.problems(roles):
            problems += wrong
        else:
            parts = {role: group.files[role][0] for role in roles}
            read = functools.partial(
                read_frame, parts["photo"], parts.get("depth"), parts.get("mask"), untagged=untagged
            )
            names = tuple(file.name for file in parts.values())
            stamp = repr([untagged, *(file.stamp for file in parts.values())])
            samples.append(Sample(group.name, names, str(source), read, stamp=stamp, parts=parts))
    first = next(filter(None, (group.get("mask") for group in shelf.groups)), None)
    with contextlib.suppress(InputError):  # Reading the scene reports an unreadable file.
        if first and is_marked(first.read()):
            log.warning(f"{first.name} is taken as a true mask, but `predict` wrote it.")
    name = set_name(source.absolute())
    benchmark = benchmark_in(*name.split("/"), *shelf.folder.parts)
    if shelf.split and split_of(name) != shelf.split:
        name += f"/{shelf.split}"
    inner = benchmark_in(*shelf.folder.parts)  # A set that is asked for by itself is as asked.
    only_test = inner is not None and "train" not in BENCHMARKS[inner].counts
    part = shelf.split or ("test" if only_test else None)
    return Split(name, part, samples, roles, benchmark, problems)


def set_name(folder: Path) -> str:
    """Names a set after its folder. A bare name such as `test` gets its parent's in front."""
    name = folder.name.removesuffix(".zip")
    return f"{folder.parent.name}/{name}" if split_of(name) and not benchmark_in(name) else name


def pictures_in(folder: Path) -> list[File]:
    """Returns the pictures in a folder but not in its subfolders, or all those in an archive."""
    return [file for path, file in list_files(folder, recursive=False).items() if is_picture(path)]
