"""Pairing files by stem, never by their order."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from rgbd_jax.data.names import Role, bare_stem, fold
from rgbd_jax.images.files import File
from rgbd_jax.images.formats import ARRAY_SUFFIXES

_BY_EXTENSION: dict[str, Role] = {".bmp": "depth", ".png": "mask"}


@dataclasses.dataclass(eq=False, slots=True)
class Group:
    """The files that share a stem. A role should have exactly one."""

    name: str
    files: dict[Role, list[File]]

    def get(self, role: Role) -> File | None:
        """Returns the file of a role, if there is one."""
        return self.files[role][0] if role in self.files else None

    def problems(self, required: Iterable[Role]) -> list[str]:
        """Describes each role that has two files, and each required one that has none."""
        known = next(iter(self.files.values()))[0].name
        doubled = [
            f"{' and '.join(file.name for file in files)} are {len(files)} {role} files for the "
            f"stem '{self.name}'. Keep one."
            for role, files in self.files.items()
            if len(files) > 1
        ]
        return doubled + [
            f"{known} has no {role} file. Add one with the stem '{self.name}', or remove this file."
            for role in required
            if role not in self.files
        ]


def stem_of(file: File) -> str:
    """Returns a file's name without folders and extension."""
    return PurePath(file.name).stem


def pair(files: Mapping[Role, Iterable[File]]) -> list[Group]:
    """Groups files by stem, in the order of their names. The first role names the groups.

    An exact stem wins over one with a role's word taken out, so `face_mask.jpg` keeps its
    `face_mask.png` even beside `face.jpg`.
    """
    exact: dict[str, Group] = {}
    bare: dict[str, Group] = {}
    groups = []
    for position, (role, members) in enumerate(files.items()):
        for file in members:
            stem = stem_of(file)
            key, short = fold(stem), bare_stem(stem, role)
            group = exact.get(key)
            if position:
                group = group or exact.get(short) or bare.get(key) or bare.get(short)
            if group is None:
                groups.append(group := Group(short or stem if position else stem, {}))
                exact[key] = group
                bare.setdefault(short, group)
            group.files.setdefault(role, []).append(file)
    return sorted(groups, key=lambda group: fold(group.name))


def sort_flat(files: Iterable[File]) -> dict[Role, list[File]]:
    """Tells the roles of files that share one folder.

    A word such as `_depth` or `_gt` gives the role if another file has the rest of the stem.
    Failing that, a BMP is the depth and a PNG the mask of a JPEG with the same stem.
    """
    files = list(files)
    roles: tuple[Role, ...] = ("depth", "mask", "photo")
    stems = collections.Counter(
        key for file in files for key in {bare_stem(stem_of(file), role) for role in roles}
    )
    suffixes = [PurePath(file.name).suffix.lower() for file in files]
    jpegs = {fold(stem_of(f)) for f, s in zip(files, suffixes, strict=True) if s.startswith(".jp")}
    found: dict[Role, list[File]] = {"photo": [], "depth": [], "mask": []}
    for file, suffix in zip(files, suffixes, strict=True):
        key = fold(stem_of(file))
        named = [r for r in roles if (short := bare_stem(key, r)) != key and stems[short] > 1]
        if suffix in ARRAY_SUFFIXES and "mask" not in named:
            named = ["depth"]
        elif not named and key in jpegs:
            named = [_BY_EXTENSION.get(suffix, "photo")]
        found[named[0] if named else "photo"].append(file)
    return found
