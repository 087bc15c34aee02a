"""Building the exemplar database once, and again when its sources or settings change."""

import contextlib
import dataclasses
import functools
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float, UInt8

from rgbd_jax._util.parallel import map_readable, progress, thread_map
from rgbd_jax._util.storage import read_json, staging, write_json
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.images.pixels import resize
from rgbd_jax.transfer.boxes import bounding_box, overlap
from rgbd_jax.transfer.coarse import first_round
from rgbd_jax.transfer.database import (
    FORMAT_VERSION,
    MANIFEST,
    SCENE_TABLES,
    Database,
    checksums,
    map_tables,
    pad_proposals,
    row_checksums,
    to_row,
)
from rgbd_jax.transfer.opencv import ximgproc
from rgbd_jax.transfer.ranking import box_saliency
from rgbd_jax.transfer.scene import KnownScene, analyse, check_photo
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.weighting import smooth, spatial_weighting

_TABLE_FOLDERS = "tables-" + "[0-9a-f]" * 32


@dataclasses.dataclass(frozen=True)
class Exemplar:
    """An RGB-D photo with its mask. Depth is in [0, 1], near = high; each part has its own size."""

    name: str
    rgb: UInt8[np.ndarray, "h w 3"]
    depth: Float[np.ndarray, "_ _"]
    mask: Bool[np.ndarray, "_ _"]


def open_database(
    folder: Path | str,
    fingerprint: str,
    load: Callable[[int], Exemplar],
    count: int,
    settings: Settings | None = None,
) -> Database:
    """Opens the database in `folder`, first building it unless it is whole and up to date.

    Builders of one folder take turns. A build that fails or is killed leaves the former database
    as it was.

    Args:
        folder: Where the database is kept.
        fingerprint: Any text that changes whenever the exemplars do.
        load: Returns the exemplar with an index below `count`. Several threads call it at once.
        count: The number of exemplars.
        settings: How to estimate with this database.
    """
    folder, settings = Path(folder), settings or Settings()
    if count < 1:
        raise InputError(f"{folder} would hold no exemplars. Give photos with depth and masks.")
    if database := _up_to_date(folder, fingerprint, count, settings):
        return database
    ximgproc()  # Fails once here, and not once for every exemplar.
    with staging(folder) as partial:
        if not _up_to_date(folder, fingerprint, count, settings):
            names = _write_scenes(partial, load, count, settings)
            _write_terms(partial, names, settings)
            _publish(partial, fingerprint, names, settings)
        return Database.open(folder)


def prepare(exemplar: Exemplar, settings: Settings) -> KnownScene:
    """Checks an exemplar and brings it to the working size."""
    name, depth, mask = exemplar.name, exemplar.depth, exemplar.mask
    check_photo(exemplar.rgb, f"The photo of {name}")
    if depth.ndim != 2 or not depth.size or not -1e-3 <= depth.min() <= depth.max() <= 1 + 1e-3:
        raise InputError(
            f"The depth of {name} is not one channel of values in [0, 1]. Pass it through "
            "rgbd_jax.images.normalise_depth."
        )
    if mask.ndim != 2 or not mask.size or mask.dtype != bool:
        raise InputError(
            f"The mask of {name} is {mask.dtype} of shape {mask.shape}. Give booleans of shape "
            "(height, width)."
        )
    scene = analyse(exemplar.rgb, settings)
    depth, mask = (resize(part, scene.rgb.shape) for part in (depth.astype(np.float32), mask))
    return KnownScene(**vars(scene), name=name, depth=depth, mask=mask)


def leave_one_out_terms(database: Database, index: int) -> Float[np.ndarray, "m 3"]:
    """Returns an exemplar's rows for `fit_lambda1`; none without an object or other exemplars.

    Its cS comes from the other exemplars, as a new photo's would. With its own mask in that
    place, saliency would look far more reliable than it is.
    """
    scene, settings = database.scene(index), database.settings
    true_box = bounding_box(scene.mask)
    others = [database.scene(other) for other in database.retrieve(scene.rgb)]
    if true_box is None or not others:
        return np.empty((0, 3))
    coarse = first_round(scene, others, settings)
    saliency = scene.paint(smooth(spatial_weighting(scene, settings), coarse.saliency))
    saliencies = box_saliency(saliency, scene.boxes)
    return np.column_stack([saliencies, scene.objectness, overlap(scene.boxes, true_box)])


def _up_to_date(folder: Path, fingerprint: str, count: int, settings: Settings) -> Database | None:
    if (database := Database.if_whole(folder)) is None:
        if (folder / MANIFEST).is_file():
            read_json(folder / MANIFEST, FORMAT_VERSION)  # Another program's file must be kept.
        return None
    built = database.fingerprint, len(database), database.settings
    return database if built == (fingerprint, count, settings) else None


def _publish(partial: Path, fingerprint: str, names: tuple[str, ...], settings: Settings) -> None:
    """Puts new tables beside the old, which stay in use until the manifest is replaced."""
    folder = partial.parent
    tables = partial.rename(folder / f"tables-{uuid.uuid4().hex}")
    manifest = {"format_version": FORMAT_VERSION, "fingerprint": fingerprint}
    contents = {"settings": dataclasses.asdict(settings), "tables": tables.name, "names": names}
    write_json(folder / MANIFEST, manifest | contents | checksums(tables))
    for stale in set(folder.glob(_TABLE_FOLDERS)) - {tables}:
        shutil.rmtree(stale, ignore_errors=True)


def _write_scenes(
    folder: Path, load: Callable[[int], Exemplar], count: int, settings: Settings
) -> tuple[str, ...]:
    """Streams the exemplars into the tables, and returns their names."""

    def describe(index: int) -> tuple[str, dict[str, np.ndarray]]:
        scene = prepare(load(index), settings)
        return scene.name, to_row(scene, settings)

    folder.mkdir()
    names: list[str] = []
    problems: list[str] = []
    # Plain writes, because a full disk kills a process that writes through a memory map.
    with contextlib.ExitStack() as stack:
        files = {
            key: stack.enter_context((folder / f"{key}.npy").open("wb")) for key in SCENE_TABLES
        }
        rows = map_readable(describe, range(count), problems)
        for name, row in progress(rows, "Describing exemplars", count):
            for key, entry in row.items():
                if not names:
                    header = {"descr": entry.dtype.str, "fortran_order": False}
                    shape = {"shape": (count, *entry.shape)}
                    np.lib.format.write_array_header_1_0(files[key], header | shape)
                files[key].write(entry.tobytes())
            names.append(name)
    refuse(problems)
    return tuple(names)


def _write_terms(folder: Path, names: tuple[str, ...], settings: Settings) -> None:
    tables = map_tables(folder, SCENE_TABLES)
    database = Database(
        folder=folder,
        fingerprint="",
        settings=settings,
        names=names,
        tables=tables,
        row_crc32=row_checksums(tables),
    )
    rows = thread_map(functools.partial(leave_one_out_terms, database), range(len(database)))
    shown = progress(rows, "Ranking their boxes", len(database))
    np.save(folder / "terms.npy", [pad_proposals(each, settings) for each in shown])
