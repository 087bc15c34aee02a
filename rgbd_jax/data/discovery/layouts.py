"""Finding the scenes in a folder or archive, however it is laid out."""

import collections
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from rgbd_jax.data.discovery.dividing import apply_lists, choose_lists, shelves_of_paths
from rgbd_jax.data.discovery.lists import LIST_SUFFIXES, is_list, list_split
from rgbd_jax.data.discovery.names import (
    VOC_MASKS,
    Role,
    core_of,
    folder_role,
    is_picture,
    split_of,
)
from rgbd_jax.data.discovery.pairing import pair, pair_flat
from rgbd_jax.data.discovery.shelves import ROLES, Files, Shelf, files_of, left_out
from rgbd_jax.data.discovery.usual_splits import divide_as_usual
from rgbd_jax.images.locations import File, list_files

_NAMED = 5
EXPECTED_TREE = """\
  train/RGB/0001.jpg   train/depth/0001.png   train/GT/0001.png
  test/RGB/0002.jpg    test/depth/0002.png    test/GT/0002.png"""


@dataclasses.dataclass
class Layout:
    """The shelves found under a root folder, with `notes` on what was left out and why."""

    shelves: list[Shelf]
    notes: list[str]


def discover(root: Path, *, masks_alone: bool = False, flat: bool = False) -> Layout:
    """Finds the scenes in a folder or archive, at any depth and inside zip archives.

    Args:
        root: The folder or archive.
        masks_alone: Whether a folder of unpaired pictures is kept as a set of masks, unless it lies
            inside another set. By default such a folder is left out if whole scenes are found.
        flat: Whether to ignore subfolders, archives and lists.

    Returns:
        The paired files, and notes on those that were left out.
    """
    files = list_files(root, recursive=not flat)
    pictures = {path: file for path, file in files.items() if is_picture(path)}
    layout = Layout([], [])
    lists = {} if flat else choose_lists(files, layout.notes)
    for path, shelf in shelves_of_paths(lists, files).items():
        layout.shelves.append(shelf)
        del lists[path]
    listed = {file for shelf in layout.shelves for file in files_of(shelf.groups)}
    shelves = list(_shelves({path: file for path, file in pictures.items() if file not in listed}))
    whole = [shelf.folder for shelf in layout.shelves + shelves if not _is_lone(shelf)]
    for shelf in [shelf for shelf in shelves if whole and _is_lone(shelf)]:
        if not masks_alone or any(map(shelf.folder.is_relative_to, whole)):
            spare = core_of(shelf.folder.name) in VOC_MASKS
            reason = "another folder gives the masks" if spare else "they have no partners"
            layout.notes.append(left_out(root, shelf, shelf.groups, reason))
            shelves.remove(shelf)
    for shelf in apply_lists(root, shelves, lists, layout.notes):
        if listed and shelf.split is None:
            layout.notes.append(left_out(root, shelf, shelf.groups, "no list names them"))
        else:
            layout.shelves += [shelf] if flat else divide_as_usual(root, shelf, layout.notes)

    rest = {p: f for p, f in files.items() if p not in pictures and (flat or not is_list(p))}
    layout.notes += _unread(rest)
    filled = {path.parent for path in pictures}
    for folder, problem in _unread_depth(root, rest, filled).items():
        for shelf in layout.shelves:
            if "depth" not in shelf.roles and shelf.folder.is_relative_to(folder.parent):
                shelf.unread_depth.append(problem)
    return layout


def _is_lone(shelf: Shelf) -> bool:
    """Tells whether all of a shelf's files have one role."""
    return len({role for group in shelf.groups for role in group.files}) < 2


def _unread(rest: Files) -> Iterator[str]:
    """Yields notes that name a few examples of the files that are neither pictures nor lists."""
    lists, kinds = [], collections.defaultdict(list)
    for path, file in rest.items():
        if file.name.endswith("/"):
            continue
        if path.suffix.lower() in LIST_SUFFIXES or list_split(path):
            lists.append(file.name)
        else:
            kinds[path.parent, path.suffix].append(file.name)
    if lists:
        yield (
            f"Left out {_some(lists)}: not read as a split's list. Those are text or CSV files "
            "named after their split, such as train.txt and test.csv."
        )
    if kinds:
        count, examples = sum(map(len, kinds.values())), [names[0] for names in kinds.values()]
        yield f"Left out {count} file(s) that are not pictures, such as {_some(examples)}."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def _unread_depth(root: Path, rest: Files, filled: set[PurePosixPath]) -> dict[PurePosixPath, str]:
    """Returns a message for each depth folder that holds no readable depth file."""
    found: dict[PurePosixPath, str] = {}
    for path, file in rest.items():
        for folder in (path, *(() if path.parent in filled else path.parents)):
            if folder_role(folder.name) == "depth" and folder not in found:
                if file.name.endswith("/"):
                    cause = f"{file.name} is empty"
                elif folder == path:
                    cause = "it is a broken link, or not a folder"
                else:
                    cause = f"{path.name} is of no kind that we read"
                found[folder] = (
                    f"{root / folder} gives no depth: {cause}. Put depth there as PNG, TIFF, EXR "
                    "or .npy files, or move it away to do without depth."
                )
    return found


def _shelves(pictures: Files) -> Iterator[Shelf]:
    """Sorts pictures by the role folder above them, or by name where there is none."""
    folders = {
        parent
        for folder in {path.parent for path in pictures}
        for parent in (folder, *folder.parents)
    }
    roles = {folder: folder_role(folder.name) for folder in folders}
    best: dict[PurePosixPath, int] = {}
    masks = {folder: _mask_rank(folder) for folder, role in roles.items() if role == "mask"}
    for folder in sorted(masks, key=masks.__getitem__):
        if best.setdefault(folder.parent, masks[folder]) < masks[folder]:
            roles[folder] = None
    siblings = collections.defaultdict(set)
    for folder, role in roles.items():
        if role:
            siblings[folder.parent].add(role)
    paired = {f: role for f, role in roles.items() if role and len(siblings[f.parent]) > 1}
    places = {folder: _place(folder, paired) for folder in folders}

    held: dict[PurePosixPath, dict[Role | None, list[File]]] = collections.defaultdict(dict)
    for path, file in pictures.items():
        folder, role = places[path.parent]
        held[folder].setdefault(role, []).append(file)
    for folder, by_role in held.items():
        split = next(filter(None, map(split_of, reversed(folder.parts))), None)
        if flat := by_role.pop(None, None):
            yield Shelf(folder, split, pair_flat(flat))
        if by_role:
            yield Shelf(folder, split, pair({role: by_role.get(role, []) for role in ROLES}))


def _mask_rank(folder: PurePosixPath) -> int:
    """Ranks a folder of masks. Among sibling folders, only those of the lowest rank are read."""
    name = core_of(folder.name)
    return VOC_MASKS.index(name) if name in VOC_MASKS else -1


def _place(
    folder: PurePosixPath, roles: Mapping[PurePosixPath, Role]
) -> tuple[PurePosixPath, Role | None]:
    """Splits a folder's path into the folder of its set and its role, such as `photo` for `RGB`.

    A folder has a role only if a folder with another role lies beside it.
    """
    for above in (folder, *folder.parents):
        if role := roles.get(above):
            # Unpacking often doubles a folder: RGB/RGB.
            below = [part for part in folder.relative_to(above).parts if part != above.name]
            return above.parent.joinpath(split_of(above.name) or "", *below), role
    return folder, None
