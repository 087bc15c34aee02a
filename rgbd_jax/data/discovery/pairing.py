"""Pairing files by stem, never by their order."""

import collections
import dataclasses
import re
from collections.abc import Iterable, Mapping
from pathlib import PurePath

from rgbd_jax.data.discovery.names import Role, bare_stem, fold
from rgbd_jax.images.formats import ARRAY_SUFFIXES
from rgbd_jax.images.locations import File

_BY_EXTENSION: dict[str, Role] = {".bmp": "depth", ".png": "mask"}
_DEPTH_WORD = re.compile(r"(?:raw|aligned)?depths?|(?<![a-z])disp(?:arity)?(?![a-z])")
_ENDS_IN_DEPTH = re.compile(rf"(?:.*[_.-])?(?:{_DEPTH_WORD.pattern})")
_NUMBERED_MASK = re.compile(r"(?:gt|mask)[\W_]?\d+")
_PLAIN_WORDS = {"map", "image", "img", "frame", "raw", "aligned", "registered", "mm"}


@dataclasses.dataclass(eq=False, slots=True)
class Group:
    """The files of one scene, which share a stem. Each role should have exactly one file."""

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


def pair_flat(files: Iterable[File]) -> list[Group]:
    """Groups the files of one folder by stem or, as `left007` and `depth007`, by number."""
    groups = pair(sort_flat(files))
    photos = collections.defaultdict(list)
    for group in groups:
        if "photo" in group.files and (numbers := _numbers(group.name)):
            photos[numbers].append(group)
    kept = []
    for group in groups:
        owners = [] if "photo" in group.files else photos[_numbers(group.name)]
        if len(owners) == 1 and not owners[0].files.keys() & group.files.keys():
            owners[0].files |= group.files
        else:
            kept.append(group)
    return kept


def sort_flat(files: Iterable[File]) -> dict[Role, list[File]]:
    """Sorts the files of one folder into photos, depth maps and masks.

    A word such as `_depth` or `_gt` gives the role if another file has the rest of the stem.
    Failing that, a BMP is the depth and a PNG the mask of a JPEG with the same stem. An array file,
    or a file whose name can only mean depth, counts as depth even if its photo is missing.
    """
    keys = {file: fold(stem_of(file)) for file in files}
    roles: tuple[Role, ...] = ("depth", "mask", "photo")
    stems = collections.Counter(
        short for key in keys.values() for short in {bare_stem(key, role) for role in roles}
    )
    suffixes = {file: PurePath(file.name).suffix.lower() for file in keys}
    jpegs = {key for file, key in keys.items() if suffixes[file].startswith(".jp")}
    others = (_words(key) for key in keys.values() if not _DEPTH_WORD.search(key))
    usual_words = _PLAIN_WORDS.union(*others)
    depths = {key for key in keys.values() if _names_depth(key, usual_words, key in jpegs)}
    found: dict[Role, list[File]] = {"photo": [], "depth": [], "mask": []}
    for file, key in keys.items():
        named = [r for r in roles if (short := bare_stem(key, r)) != key and stems[short] > 1]
        if "mask" not in named and suffixes[file] in ARRAY_SUFFIXES:
            named = ["depth"]
        elif key in depths:
            named.append("depth")
        elif depths and _NUMBERED_MASK.fullmatch(key):
            named.append("mask")
        elif key in jpegs:
            named.append(_BY_EXTENSION.get(suffixes[file], "photo"))
        found[named[0] if named else "photo"].append(file)
    return found


def _names_depth(stem: str, usual_words: set[str], is_jpeg: bool) -> bool:
    """Tells `depth007`, `left_7_disp` and `cat_depth.png` from a photo such as `depth of field`."""
    rest, count = _DEPTH_WORD.subn(" ", stem)
    if count and _numbers(rest) and _words(rest) <= usual_words:
        return True
    return not is_jpeg and _ENDS_IN_DEPTH.fullmatch(stem) is not None


def _numbers(stem: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\d+", stem))


def _words(stem: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", stem))
