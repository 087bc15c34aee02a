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
    """The scenes of one folder that are in one split.

    Attributes:
        folder: Where they are, relative to the root and without the `RGB` level.
        split: `train`, `val`, `test`, or None if nothing says.
        problems: What is wrong with the list that made the shelf.
        unread_depth: What is wrong with a folder for its depth that gave no files.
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
    """Describes some scenes of a shelf that are not used."""
    folder, example = root / shelf.folder, groups[0].name
    return f"Left out {len(groups)} scene(s) of {folder}, such as '{example}': {reason}."
