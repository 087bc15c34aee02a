"""Opening a folder or archive as splits of samples."""

import functools
import logging
from pathlib import Path, PurePosixPath

from rgbd_jax.data.benchmarks import BENCHMARKS, benchmark_in
from rgbd_jax.data.layouts import EXPECTED_TREE, Shelf, discover, files_of
from rgbd_jax.data.names import is_picture, split_of
from rgbd_jax.data.pairing import Group, pair, sort_flat, stem_of
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError
from rgbd_jax.images.files import File, list_files
from rgbd_jax.images.frames import Untagged, read_frame

log = logging.getLogger(__name__)


def find_shelves(root: Path, *, masks_alone: bool = False) -> list[Shelf]:
    """Returns the shelves under `root`, and says what was left out."""
    layout = discover(root, masks_alone=masks_alone)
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
    samples, problems, roles = [], list(shelf.problems), shelf.roles
    for group in shelf.groups:
        if wrong := group.problems(roles):
            problems += wrong
        else:
            read = functools.partial(read_frame, *_files(group), untagged=untagged)
            files = list(files_of([group]))
            names = tuple(file.name for file in files)
            stamp = repr([untagged, *(file.stamp for file in files)])
            samples.append(Sample(group.name, names, str(source), read, stamp=stamp))
    name = set_name(source.absolute())
    benchmark = benchmark_in(*name.split("/"), *shelf.folder.parts)
    if shelf.split and split_of(name) != shelf.split:
        name += f"/{shelf.split}"
    inner = benchmark_in(*shelf.folder.parts)  # A set that is asked for by itself is as asked.
    only_test = inner is not None and "train" not in BENCHMARKS[inner].counts
    part = shelf.split or ("test" if only_test else None)
    return Split(name, part, samples, roles, benchmark, problems)


def set_name(folder: Path) -> str:
    """Names a set after its folder, and after the one above if that says only `test` or so."""
    name = folder.name.removesuffix(".zip")
    return f"{folder.parent.name}/{name}" if split_of(name) and not benchmark_in(name) else name


def _files(group: Group) -> tuple[File, File | None, File | None]:
    return group.files["photo"][0], group.get("depth"), group.get("mask")


def open_photos(
    photos: Path, depth: Path | None, untagged: Untagged | None = None, *, use_depth: bool = True
) -> Split:
    """Opens what is to be predicted: a photo or a folder, with a depth file or folder.

    Without `depth`, a folder's own depth is used: `depth/` beside `RGB/`, or `_depth` files.
    """
    depth = depth if use_depth else None
    if _is_single(photos):
        groups = [Group(photos.stem, {"photo": [File.at(photos)]})]
    elif depth is not None and depth.resolve() != photos.resolve():
        own = _own_groups(photos, depth_is_there=False)
        groups = [group for group in own if "photo" in group.files]
    else:
        groups = _own_groups(photos, depth_is_there=depth is not None)
        depth = None
    if depth is not None:
        groups = _with_depth(groups, depth)
    unused = ("mask",) if use_depth else ("mask", "depth")
    groups = [Group(g.name, {r: f for r, f in g.files.items() if r not in unused}) for g in groups]
    if not any("photo" in group.files for group in groups):
        raise InputError(f"{photos} holds no photos. Give a photo or a folder of photos.")
    shelf = Shelf(PurePosixPath(), None, [group for group in groups if group.files])
    return open_shelf(photos, shelf, untagged)


def _own_groups(folder: Path, *, depth_is_there: bool) -> list[Group]:
    """Returns the scenes of a folder that may hold depth and masks as well as photos."""
    shelves = find_shelves(folder)
    if top := [shelf for shelf in shelves if not shelf.folder.parts]:
        for below in {folder / shelf.folder for shelf in shelves if shelf not in top}:
            log.warning(f"Left out {below}: subfolders are not entered.")
        shelves = top
    if len(shelves) > 1:
        names = ", ".join(sorted({str(folder / shelf.folder) for shelf in shelves}))
        raise InputError(f"{folder} holds several sets or splits ({names}). Give one of them.")
    groups = shelves[0].groups if shelves else []
    files = list(files_of(groups))
    if len({Path(file.name).parent for file in files}) != 1:
        return groups
    # In one folder, roles are read from names. They are believed only if most scenes agree.
    partnered = [group for group in groups if len(group.files) > 1]
    if 2 * len(partnered) <= len(groups):
        return pair({"photo": files})
    if depth_is_there and "depth" not in shelves[0].roles:
        return [
            Group(g.name, {"depth" if r == "mask" else r: f for r, f in g.files.items()})
            for g in groups
        ]
    partners = [
        f.name
        for g in partnered
        for role, found in g.files.items()
        if role != "photo"
        for f in found
    ]
    log.info(
        f"Took {len(partners)} file(s) for depth or masks and not photos, such as {partners[0]}."
    )
    return groups


def pictures_in(folder: Path) -> list[File]:
    """Returns the pictures in a folder but not in its subfolders, or all those in an archive."""
    return [file for path, file in list_files(folder, recursive=False).items() if is_picture(path)]


def _is_single(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() != ".zip"


def _with_depth(groups: list[Group], depth: Path) -> list[Group]:
    photos = [file for group in groups for file in group.files["photo"]]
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
