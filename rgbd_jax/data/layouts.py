"""Finding the scenes in a folder or archive, however it is laid out."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath

from rgbd_jax.data.benchmarks import benchmark_in
from rgbd_jax.data.lists import PathIndex, is_list, listed_stem, read_list
from rgbd_jax.data.names import Role, bare_stem, core_of, fold, folder_role, is_picture, split_of
from rgbd_jax.data.pairing import Group, pair, sort_flat, stem_of
from rgbd_jax.images.files import File, list_files

ROLES: tuple[Role, ...] = ("photo", "depth", "mask")
EXPECTED_TREE = """\
  train/RGB/0001.jpg   train/depth/0001.png   train/GT/0001.png
  test/RGB/0002.jpg    test/depth/0002.png    test/GT/0002.png"""

Files = Mapping[PurePosixPath, File]


@dataclasses.dataclass(eq=False)
class Shelf:
    """The scenes of one folder that are in one split.

    Attributes:
        folder: Where they are, relative to the root and without the `RGB` level.
        split: `train`, `val`, `test`, or None if nothing says.
        problems: What is wrong with the list that made the shelf.
    """

    folder: PurePosixPath
    split: str | None
    groups: list[Group]
    problems: list[str] = dataclasses.field(default_factory=list)

    @property
    def roles(self) -> list[Role]:
        """The roles that any scene has, and that every scene therefore needs."""
        return [r for r in ROLES if r == "photo" or any(r in group.files for group in self.groups)]


@dataclasses.dataclass
class Layout:
    """All that was found under a root. `notes` names what was left out, and why."""

    shelves: list[Shelf]
    notes: list[str]


def discover(root: Path, *, masks_alone: bool = False, flat: bool = False) -> Layout:
    """Finds the scenes under `root`, at any depth and inside zip archives.

    Beside whole scenes, a folder of pictures without partners is left out. With `masks_alone` it
    is kept as a set of masks, unless it lies inside another set. With `flat`, subfolders, archives
    and lists are not read.
    """
    files = list_files(root, recursive=not flat)
    pictures = {path: file for path, file in files.items() if is_picture(path)}
    lists = {path: file for path, file in files.items() if is_list(path) and not flat}
    layout = Layout([], [])
    claims: dict[File, PurePosixPath] = {}
    for path, file in list(lists.items()):
        if shelf := _shelf_of_paths(path, file, files):
            for group in shelf.groups:
                shelf.problems += _clash(
                    claims.setdefault(group.files["photo"][0], path), path, group, files
                )
            layout.shelves.append(shelf)
            del lists[path]
    listed = {file for shelf in layout.shelves for file in files_of(shelf.groups)}
    shelves = list(_shelves({path: file for path, file in pictures.items() if file not in listed}))
    whole = [shelf.folder for shelf in layout.shelves + shelves if len(shelf.roles) > 1]
    for shelf in [shelf for shelf in shelves if whole and len(shelf.roles) == 1]:
        if not masks_alone or any(map(shelf.folder.is_relative_to, whole)):
            layout.notes.append(_unused(root, shelf, shelf.groups, "they have no partners"))
            shelves.remove(shelf)
    for shelf in _apply_lists(root, shelves, lists, layout.notes):
        if listed and shelf.split is None:
            layout.notes.append(_unused(root, shelf, shelf.groups, "no list names them"))
        else:
            layout.shelves.append(shelf)

    used = {path.parent for path in pictures}
    if rest := [p for p in files if p.parent in used and p not in pictures and not is_list(p)]:
        layout.notes.append(f"Left out {len(rest)} file(s) that are not pictures: {root / rest[0]}")
    return layout


def files_of(groups: Iterable[Group]) -> Iterator[File]:
    """Yields every file of the groups."""
    return (file for group in groups for files in group.files.values() for file in files)


def _clash(first: PurePosixPath, second: PurePosixPath, group: Group, files: Files) -> list[str]:
    """Describes a scene that two lists put in different splits."""
    if split_of(first.stem) == split_of(second.stem):
        return []
    return [
        f"{files[first].name} and {files[second].name} both list '{group.name}'. Keep it in one."
    ]


def _unused(root: Path, shelf: Shelf, groups: list[Group], reason: str) -> str:
    folder, example = root / shelf.folder, groups[0].name
    return f"Left out {len(groups)} scene(s) of {folder}, such as '{example}': {reason}."


def _shelves(pictures: Files) -> Iterator[Shelf]:
    """Sorts pictures by the role folder above them, or by name where there is none."""
    folders = {
        parent
        for folder in {path.parent for path in pictures}
        for parent in (folder, *folder.parents)
    }
    siblings = collections.defaultdict(set)
    for folder in folders:
        if role := folder_role(folder.name):
            siblings[folder.parent].add(role)
    places = {folder: _place(folder, siblings) for folder in folders}

    held: dict[PurePosixPath, dict[Role | None, list[File]]] = collections.defaultdict(dict)
    for path, file in pictures.items():
        folder, role = places[path.parent]
        held[folder].setdefault(role, []).append(file)
    for folder, by_role in held.items():
        split = next(filter(None, map(split_of, reversed(folder.parts))), None)
        if flat := by_role.pop(None, None):
            yield Shelf(folder, split, pair(sort_flat(flat)))
        if by_role:
            yield Shelf(folder, split, pair({role: by_role.get(role, []) for role in ROLES}))


def _place(
    folder: PurePosixPath, siblings: Mapping[PurePosixPath, set[Role]]
) -> tuple[PurePosixPath, Role | None]:
    """Takes the role folder out of a path. It counts as one only beside one of another role."""
    for above in (folder, *folder.parents):
        if (role := folder_role(above.name)) and len(siblings[above.parent]) > 1:
            # Unpacking often doubles a folder: RGB/RGB.
            below = [part for part in folder.relative_to(above).parts if part != above.name]
            return above.parent.joinpath(split_of(above.name) or "", *below), role
    return folder, None


def _shelf_of_paths(path: PurePosixPath, file: File, files: Files) -> Shelf | None:
    """Reads a list whose every line has the paths of a photo, its depth and its mask."""
    lines = read_list(file)
    if not lines or any(len(line) != len(ROLES) for line in lines):
        return None
    index, shelf = PathIndex(files), Shelf(path.parent, split_of(path.stem), [])
    for line in dict.fromkeys(map(tuple, lines)):
        found = [index.find(name, path.parent) for name in line]
        shelf.problems += [
            f"{file.name} lists {name.as_posix()}, which is missing or could be several files. Add "
            "it, or correct the line."
            for name, match in zip(line, found, strict=True)
            if match is None
        ]
        if all(found):
            matches = [match for match in found if match]
            members = {
                role: [files[match]] for role, match in zip(_roles(matches), matches, strict=True)
            }
            shelf.groups.append(Group(stem_of(members["photo"][0]), members))
    shelf.groups.sort(key=lambda group: fold(group.name))
    return shelf


def _roles(line: list[PurePosixPath]) -> list[Role]:
    """Reads the columns' roles from their names, and gives the rest out in the usual order."""
    named: list[Role | None] = []
    for path in line:
        words = [role for role in ROLES if bare_stem(path.stem, role) != fold(path.stem)]
        named.append(folder_role(path.parent.name) or next(iter(words), None))
    named = [role if named.count(role) == 1 else None for role in named]
    rest = (role for role in ROLES if role not in named)
    return [role or next(rest) for role in named]


def _apply_lists(root: Path, shelves: list[Shelf], lists: Files, notes: list[str]) -> list[Shelf]:
    """Divides the shelves that no folder name puts in a split by the lists nearest to them."""
    made: list[Shelf] = []
    divided: list[Shelf] = []
    claims: dict[Group, PurePosixPath] = {}
    for path, file in lists.items():
        scope, split = _scope(path, shelves), split_of(path.stem)
        named, problems = _named_groups(file, scope)
        if not named and (core_of(path.stem) or not scope):  # As `train_log.txt`.
            notes.append(f"Left out {file.name}: it names no scene that lacks a split.")
            continue
        for group in named:
            problems += _clash(claims.setdefault(group, path), path, group, lists)
        divided += scope
        parts = [
            Shelf(s.folder, split, [g for g in s.groups if claims.get(g) == path]) for s in scope
        ]
        if parts := [part for part in parts if part.groups] or parts[: bool(problems)]:
            parts[0].problems = problems
        made += parts
    for shelf in shelves:
        if shelf not in divided:
            made.append(shelf)
        elif rest := [group for group in shelf.groups if group not in claims]:
            notes.append(_unused(root, shelf, rest, "no list names them"))
    return made


def _named_groups(file: File, scope: list[Shelf]) -> tuple[list[Group], list[str]]:
    """Returns the groups that a list of stems names, and what is wrong with its other lines."""
    index: dict[str, list[Group]] = collections.defaultdict(list)
    for group in (group for shelf in scope for group in shelf.groups):
        for key in {fold(group.name), bare_stem(group.name, "photo")}:
            index[key].append(group)
    named, problems = [], []
    for line in read_list(file):
        stem = listed_stem(line[0])
        keys = (fold(stem), *(bare_stem(stem, role) for role in ROLES))
        matches = next((index[key] for key in keys if key in index), [])
        if len(matches) == 1:
            named += matches
        else:
            cause = "is in several folders" if matches else "has no files"
            problems.append(f"{file.name} lists '{stem}', which {cause}. Correct one of the two.")
    return named, problems if named or problems else [
        f"{file.name} is empty. Fill it or remove it."
    ]


def _scope(path: PurePosixPath, shelves: list[Shelf]) -> list[Shelf]:
    """Returns the unsplit shelves under the list's folder, or else under the nearest above it."""
    named = benchmark_in(*path.parts)
    for above in path.parents:
        if under := [shelf for shelf in shelves if shelf.folder.is_relative_to(above)]:
            return [
                shelf
                for shelf in under
                if shelf.split is None
                and (named is None or benchmark_in(*shelf.folder.parts) in (named, None))
            ]
    return []
