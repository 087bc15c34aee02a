"""Dividing scenes into splits by a dataset's list files, such as `train.txt`."""

import collections
from pathlib import Path, PurePosixPath, PureWindowsPath

from rgbd_jax.data.benchmarks import benchmark_in
from rgbd_jax.data.discovery.lists import (
    PathIndex,
    is_list,
    is_surely_list,
    list_split,
    listed_stem,
    read_list,
    scene_column,
)
from rgbd_jax.data.discovery.names import Role, bare_stem, fold, folder_role, is_picture
from rgbd_jax.data.discovery.pairing import Group, stem_of
from rgbd_jax.data.discovery.shelves import ROLES, Files, Shelf, left_out
from rgbd_jax.errors import InputError
from rgbd_jax.images.locations import File


def choose_lists(files: Files, notes: list[str]) -> dict[PurePosixPath, File]:
    """Returns the list files to apply, with `trainval` last. Adds a note for those left out."""
    lists = {path: file for path, file in files.items() if is_list(path)}
    trained = {path.parent for path in lists if list_split(path) == "train"}
    voc = {path.parent.parent: path.parent for path in lists if _is_voc_segmentation(path)}
    other_tasks = [
        path for path in lists if voc.get(path.parent.parent, path.parent) != path.parent
    ]
    for folder, path in {path.parent: path for path in other_tasks}.items():
        notes.append(
            f"Left out {files[path].name} and any list beside it: those in "
            f"{voc[folder.parent].name}/ are for the masks."
        )
    chosen = {}
    for path in sorted(lists, key=lambda path: list_split(path) == "trainval"):
        if path in other_tasks:
            continue
        if list_split(path) == "trainval" and path.parent in trained:
            notes.append(f"Left out {files[path].name}: the training list beside it is used.")
        else:
            chosen[path] = files[path]
    return chosen


def _is_voc_segmentation(path: PurePosixPath) -> bool:
    return [fold(part) for part in path.parent.parts[-2:]] == ["imagesets", "segmentation"]


class _Claims:
    """Remembers which list named each scene first."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self.lists: dict[File | Group, PurePosixPath] = {}

    def take(self, scene: File | Group, path: PurePosixPath, problems: list[str]) -> bool:
        """Tells whether this list is the first to name a scene. Reports a scene in two splits."""
        first = self.lists.setdefault(scene, path)
        parts = list_split(first), list_split(path)
        if parts[0] != parts[1] and parts != ("val", "trainval"):
            name = scene.name if isinstance(scene, Group) else stem_of(scene)
            problems.append(
                f"{self._files[first].name} and {self._files[path].name} both list '{name}'. "
                "Keep it in one."
            )
        return first == path


def _split_of(path: PurePosixPath) -> str | None:
    return "train" if (split := list_split(path)) == "trainval" else split


def shelves_of_paths(lists: Files, files: Files) -> dict[PurePosixPath, Shelf]:
    """Returns a shelf for each list whose every row has a photo, its depth and its mask."""
    shelves, claims = {}, _Claims(files)
    for path in lists:
        if shelf := _shelf_of_paths(path, files):
            shelf.groups = [
                group
                for group in shelf.groups
                if claims.take(group.files["photo"][0], path, shelf.problems)
                or list_split(path) != "trainval"
            ]
            shelves[path] = shelf
    return shelves


def _shelf_of_paths(path: PurePosixPath, files: Files) -> Shelf | None:
    try:
        table = read_list(files[path])
    except InputError:  # `apply_lists` reports it, if any scene needs a list.
        return None
    lines = [
        tuple(
            (name, table.heading(column))
            for column, name in enumerate(map(PureWindowsPath, row))
            if is_picture(name)
        )
        for row in table.rows
    ]
    if not lines or any(len(line) != len(ROLES) for line in lines):
        return None
    index, shelf = PathIndex(files), Shelf(path.parent, _split_of(path), [])
    for line in dict.fromkeys(lines):
        found = []
        for name, heading in line:
            if match := index.find(name, path.parent):
                found.append((match, heading))
            else:
                shelf.problems.append(
                    f"{files[path].name} lists {name.as_posix()}, which is missing or could be "
                    "several files. Add it, or correct the line."
                )
        if len(found) == len(line):
            members = {role: [files[match]] for role, match in _with_roles(found).items()}
            shelf.groups.append(Group(stem_of(members["photo"][0]), members))
    shelf.groups.sort(key=lambda group: fold(group.name))
    return shelf


def _with_roles(line: list[tuple[PurePosixPath, str]]) -> dict[Role, PurePosixPath]:
    """Finds each file's role from its path or heading, or else from the order of the columns."""
    named: list[Role | None] = []
    for path, heading in line:
        words = [
            role
            for name in (path.stem, heading)
            for role in ROLES
            if bare_stem(name, role) != fold(name)
        ]
        named.append(folder_role(path.parent.name) or next(iter(words), folder_role(heading)))
    named = [role if named.count(role) == 1 else None for role in named]
    rest = (role for role in ROLES if role not in named)
    return {role or next(rest): path for role, (path, _) in zip(named, line, strict=True)}


def apply_lists(root: Path, shelves: list[Shelf], lists: Files, notes: list[str]) -> list[Shelf]:
    """Divides each shelf that has no split yet by the list files nearest to it."""
    made: list[Shelf] = []
    divided: list[Shelf] = []
    claims = _Claims(lists)
    for path, file in lists.items():
        scope = _scope(path, shelves)
        named, problems = _named_groups(file, scope) if scope else ([], [])
        if not named and not (scope and is_surely_list(path)):
            notes.append(f"Left out {file.name}: it names no scene that lacks a split.")
            continue
        taken = {group for group in named if claims.take(group, path, problems)}
        divided += scope
        parts = [
            Shelf(s.folder, _split_of(path), [g for g in s.groups if g in taken]) for s in scope
        ]
        if parts := [part for part in parts if part.groups] or parts[: bool(problems)]:
            parts[0].problems = problems
        made += parts
    for shelf in shelves:
        if shelf not in divided:
            made.append(shelf)
        elif rest := [group for group in shelf.groups if group not in claims.lists]:
            notes.append(left_out(root, shelf, rest, "no list names them"))
    return made


def _named_groups(file: File, scope: list[Shelf]) -> tuple[list[Group], list[str]]:
    """Returns the groups that a list of stems names, and what is wrong with its other lines."""
    index: dict[str, list[Group]] = collections.defaultdict(list)
    for group in (group for shelf in scope for group in shelf.groups):
        for key in {fold(group.name), bare_stem(group.name, "photo")}:
            index[key].append(group)

    def matches(cell: str) -> list[Group]:
        stem = listed_stem(cell)
        keys = (fold(stem), *(bare_stem(stem, role) for role in ROLES))
        return next((index[key] for key in keys if key and key in index), [])

    table = read_list(file, lambda cell: bool(matches(cell)))
    named, problems = [], []
    for cell in scene_column(file, table, lambda cell: next(iter(matches(cell)), None)):
        if len(groups := matches(cell)) == 1:
            named += groups
        elif not cell:
            problems.append(f"{file.name} has a row without a scene's name. Fill it or remove it.")
        else:
            cause = "is in several folders" if groups else "has no files"
            problems.append(
                f"{file.name} lists '{listed_stem(cell)}', which {cause}. Correct one of the two."
            )
    if not table.rows:
        problems.append(f"{file.name} is empty. Fill it or remove it.")
    return named, problems


def _scope(path: PurePosixPath, shelves: list[Shelf]) -> list[Shelf]:
    """Returns the shelves that a list applies to: the nearest ones that have no split yet."""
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
