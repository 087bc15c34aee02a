"""Opening photos that are to be predicted, which need no masks and no particular layout."""

import logging
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from rgbd_jax.data.discovery.folders import find_shelves, open_shelf, pictures_in
from rgbd_jax.data.discovery.names import fold, folder_role
from rgbd_jax.data.discovery.pairing import Group, pair, sort_flat, stem_of
from rgbd_jax.data.discovery.shelves import Shelf, files_of
from rgbd_jax.data.samples import Split
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.images.frames import Untagged
from rgbd_jax.images.locations import File, is_clutter

log = logging.getLogger(__name__)


def open_photos(
    photos: Path, depth: Path | None, untagged: Untagged | None = None, *, use_depth: bool = True
) -> Split:
    """Opens a photo or a folder of photos for prediction, with a depth file or folder.

    Without `depth`, a folder's own depth is used: `depth/` beside `RGB/`, or `_depth` files.
    """
    depth = depth if use_depth else None
    problems: list[str] = []
    if _is_single(photos):
        groups = [Group(photos.stem, {"photo": [File.at(photos)]})]
    else:
        own = _own_shelf(photos, depth)
        groups, problems = _settle_roles(photos, own, depth), own.problems
        if use_depth and depth is None:
            problems = [*problems, *own.unread_depth]
        refuse(_namesakes(groups))
        depth = None if depth and depth.resolve() == photos.resolve() else depth
    if depth is not None:
        groups = _with_depth(groups, depth)
    unused = ("mask",) if use_depth else ("mask", "depth")
    groups = [Group(g.name, {r: f for r, f in g.files.items() if r not in unused}) for g in groups]
    if not any("photo" in group.files for group in groups):
        refuse(problems or [f"{photos} holds no photos. Give a photo or a folder of photos."])
    shelf = Shelf(PurePosixPath(), None, [group for group in groups if group.files], problems)
    return open_shelf(photos, shelf, untagged)


def _own_shelf(folder: Path, depth: Path | None) -> Shelf:
    """Returns the scenes of a folder that may hold depth and masks as well as photos."""
    inner = [p for p in folder.glob("*/") if not is_clutter(p.name)]
    roles = {folder_role(path.name) for path in inner}
    by_role = "photo" in roles and len(roles - {None}) > 1
    flat = folder.is_dir() and not by_role and bool(pictures_in(folder))
    shelves = find_shelves(folder, flat=flat)
    if top := [shelf for shelf in shelves if not shelf.folder.parts]:
        below = set(inner) if flat else {folder / s.folder for s in shelves if s not in top}
        if left := sorted(below - {depth}):
            more = f" and {len(left) - 1} more" * (len(left) > 1)
            log.warning(f"Left out {left[0]}{more}: subfolders are not entered.")
        shelves = top
    if len({shelf.folder for shelf in shelves}) > 1:
        names = ", ".join(sorted({str(folder / shelf.folder) for shelf in shelves}))
        raise InputError(
            f"{folder} holds several sets or splits ({names}). Give one of them, with --depth if "
            "its depth is in another."
        )
    whole = Shelf(PurePosixPath(), None, [])  # Splits do not matter to a prediction.
    for shelf in shelves:
        whole.groups += shelf.groups
        whole.problems += shelf.problems
        whole.unread_depth = shelf.unread_depth
    return whole


def _namesakes(groups: list[Group]) -> Iterator[str]:
    """Describes the photos, from different folders of a list, that would share an output."""
    first: dict[str, File] = {}
    for group in groups:
        if (photo := group.get("photo")) and first.setdefault(fold(group.name), photo) != photo:
            yield (
                f"{first[fold(group.name)].name} and {photo.name} would have the same output. "
                "Rename one, or predict their folders one by one."
            )


def _settle_roles(folder: Path, shelf: Shelf, depth: Path | None) -> list[Group]:
    """Decides whether files that are named like masks are really masks, depth or photos."""
    groups = shelf.groups
    files = list(files_of(groups))
    if len({Path(file.name).parent for file in files}) != 1:
        return groups
    if "depth" not in shelf.roles:
        masks = [file for group in groups for file in group.files.get("mask", [])]
        if depth and depth.resolve() == folder.resolve():
            groups = [
                Group(g.name, {"depth" if r == "mask" else r: f for r, f in g.files.items()})
                for g in groups
            ]
        elif masks and 2 * len(masks) <= len(groups):  # As `face_mask.jpg` beside `face.jpg`.
            log.warning(f"Took {masks[0].name} as a photo, since few photos there have a mask.")
            return pair({"photo": files})
    partners = [file.name for g in groups for r in g.files if r != "photo" for file in g.files[r]]
    if partners:
        log.info(f"Took {len(partners)} file(s) as depth or masks, such as {min(partners)}.")
    return groups


def _is_single(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".zip"


def _with_depth(groups: list[Group], depth: Path) -> list[Group]:
    photos = [file for group in groups for file in group.files.get("photo", [])]
    if _is_single(depth):
        if len(photos) != 1:
            raise InputError(
                f"{depth} is one file, for {len(photos)} photos. Give --depth a folder."
            )
        return [Group(stem_of(photos[0]), {"photo": photos, "depth": [File.at(depth)]})]
    files = pictures_in(depth)
    if set(files) & set(photos):  # Photos and depth share the folder.
        files = sort_flat(files)["depth"]
    groups = [group for group in pair({"photo": photos, "depth": files}) if "photo" in group.files]
    if groups and not any("depth" in group.files for group in groups):
        raise InputError(*(problem for group in groups for problem in group.problems(["depth"])))
    return groups
