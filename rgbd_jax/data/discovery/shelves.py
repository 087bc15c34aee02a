"""Shelves: the paired files of one folder and split, before any of them is read."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from rgbd_jax.data.discovery.names import Role
from rgbd_jax.data.discovery.pairing import Group
from rgbd_jax.images.locations import File

ROLES: tuple[Role, ...] = ("photo", "depth", "mask")

Files = Mapping[PurePosixPath, File]


@dataclasses.dataclass(eq=False)
class Shelf:
    """The paired files of the scenes that share one folder and one split.

    Attributes:
        folder: The scenes' folder, relative to the root and without the `RGB` level.
        split: `train`, `val` or `test`, or None if no folder name or list says which it is.
        groups: The files of each scene.
        problems: Messages about faults in the list file that made the shelf.
        unread_depth: Messages about depth folders that hold no readable file.
    """

    folder: PurePosixPath
    split: str | None
    groups: list[Group]
    problems: list[str] = dataclasses.field(default_factory=list)
    unread_depth: list[str] = dataclasses.field(default_factory=list)

    @property
    def roles(self) -> list[Role]:
        """The roles that any scene has, and that every scene therefore needs."""
        return [r for r in ROLES if r == "photo" or any(r in group.files for group in self.groups)]


def files_of(groups: Iterable[Group]) -> Iterator[File]:
    """Yields every file of the groups."""
    return (file for group in groups for files in group.files.values() for file in files)


def left_out(root: Path, shelf: Shelf, groups: list[Group], reason: str) -> str:
    """Returns the note that says that some scenes of a shelf are left out, and why."""
    folder, example = root / shelf.folder, groups[0].name
    return f"Left out {len(groups)} scene(s) of {folder}, such as '{example}': {reason}."
