"""The exemplar database: its stored form, and retrieval from it.

A folder holds `database.json` and the one subfolder of `.npy` tables that it names. Each table
has a row per exemplar, and is memory-mapped.
"""

import dataclasses
import hashlib
import itertools
import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError

import numpy as np
from jaxtyping import Float, UInt8

from rgbd_jax._util.storage import crc32, read_json, write_json
from rgbd_jax.errors import InputError, NewerFormatError, RunError
from rgbd_jax.images import copies
from rgbd_jax.transfer.gist import gist, nearest_first, random_order
from rgbd_jax.transfer.scene import KnownScene
from rgbd_jax.transfer.settings import Settings
from rgbd_jax.transfer.superpixels import Superpixels

# Runs carry their database, so a change to the tables needs a new version and a migration.
FORMAT_VERSION = 1
MANIFEST = "database.json"
SCENE_TABLES = ("rgb", "depth", "mask", "labels", "boxes", "objectness", "gist", "signature")
_READ_WHOLE = ("gist", "signature", "terms")


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Database:
    """Exemplars to transfer from. It is read-only, and threads may share it."""

    folder: Path
    fingerprint: str
    settings: Settings
    names: tuple[str, ...] = dataclasses.field(repr=False)
    tables: Mapping[str, np.ndarray] = dataclasses.field(repr=False)
    row_crc32: Sequence[int] = dataclasses.field(repr=False)

    @classmethod
    def open(cls, folder: Path | str) -> "Database":
        """Opens a built database as it is, without looking at its sources."""
        path = Path(folder) / MANIFEST
        if not path.is_file():
            raise InputError(f"{folder} has no {MANIFEST}. Build the exemplar database first.")
        stored = read_json(path, FORMAT_VERSION)
        try:
            names = tuple(stored["names"])
            tables = map_tables(path.parent / stored["tables"], (*SCENE_TABLES, "terms"))
            if any(len(table) != len(names) for table in tables.values()):
                raise ValueError("its tables differ in length")
            if stored["crc32"] != crc32(tables[name] for name in _READ_WHOLE):
                raise ValueError("its checksum is wrong")
            settings = Settings.from_dict(stored["settings"])
            return cls(
                folder=path.parent,
                fingerprint=stored["fingerprint"],
                settings=settings,
                names=names,
                tables=tables,
                row_crc32=stored["row_crc32"],
            )
        except (
            OSError,
            EOFError,
            KeyError,
            TypeError,
            ValueError,
            SyntaxError,
            TokenError,
        ) as error:
            raise InputError(
                f"The exemplar database in {folder} cannot be used ({error}). Build it again."
            ) from error

    @classmethod
    def if_whole(cls, folder: Path) -> "Database | None":
        """Opens a database and checks every exemplar. An absent or damaged one gives None."""
        try:
            database = cls.open(folder)
        except NewerFormatError:
            raise
        except InputError:
            return None
        return database if database.row_crc32 == row_checksums(database.tables) else None

    def __len__(self) -> int:
        return len(self.names)

    @property
    def key(self) -> str:
        """A digest that changes with the sources, the settings and the format; for caches."""
        identity = [FORMAT_VERSION, self.fingerprint, len(self), dataclasses.asdict(self.settings)]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()

    def copy_to(self, folder: Path) -> None:
        """Copies the database, its manifest last, so that a killed copy does not pass for whole."""
        stored = read_json(self.folder / MANIFEST, FORMAT_VERSION)
        if (present := Database.if_whole(folder)) and present.key == self.key:
            return
        shutil.copytree(
            self.folder / stored["tables"], folder / stored["tables"], dirs_exist_ok=True
        )
        write_json(folder / MANIFEST, stored)

    def scene(self, index: int) -> KnownScene:
        """Returns one exemplar at the working size."""
        row = {name: np.array(self.tables[name][index]) for name in SCENE_TABLES}
        if crc32(row.values()) != self.row_crc32[index]:
            raise RunError(
                f"The exemplar database in {self.folder} is damaged. Restore it from a copy, or "
                "delete that folder and build it again."
            )
        proposed = ~np.isnan(row["objectness"])
        return KnownScene(
            name=self.names[index],
            rgb=row["rgb"],
            depth=row["depth"] / np.float32(65535),
            mask=row["mask"],
            scales=tuple(Superpixels(labels.astype(np.int32)) for labels in row["labels"]),
            boxes=row["boxes"][proposed].astype(int),
            objectness=row["objectness"][proposed],
        )

    def terms(self, index: int) -> Float[np.ndarray, "m 3"]:
        """Returns an exemplar's rows for `fit_lambda1`, with cS transferred from the others."""
        rows = self.tables["terms"][index]
        return rows[~np.isnan(rows[:, 0])]

    def retrieve(self, rgb: UInt8[np.ndarray, "size size 3"]) -> list[int]:
        """Returns up to K exemplars for a scene's picture, best first, and never a copy of it."""
        query, signature = gist(rgb), copies.signature(rgb)[None]
        if self.settings.retrieval == "gist":
            order = nearest_first(query, self.tables["gist"])
        else:
            order = random_order(query, len(self), self.settings.seed)

        def is_other(index: int) -> bool:
            if len(copies.find_copies(signature, self.tables["signature"][index][None])):
                return False
            # A flat photo has no signature.
            return not np.array_equal(rgb, self.tables["rgb"][index])

        return list(itertools.islice(filter(is_other, map(int, order)), self.settings.exemplars))


def row_checksums(tables: Mapping[str, np.ndarray]) -> list[int]:
    """Returns the CRC-32 of each exemplar's entries in SCENE_TABLES."""
    return list(map(crc32, zip(*(tables[name] for name in SCENE_TABLES), strict=True)))


def checksums(folder: Path) -> dict[str, int | list[int]]:
    """Returns the manifest's checksums. An exemplar's own is checked only when it is read."""
    tables = map_tables(folder, (*SCENE_TABLES, "terms"))
    whole = crc32(tables[name] for name in _READ_WHOLE)
    return {"crc32": whole, "row_crc32": row_checksums(tables)}


def to_row(scene: KnownScene, settings: Settings) -> dict[str, np.ndarray]:
    """Returns a scene's entry in each of SCENE_TABLES; `Database.scene` reads it back."""
    return {
        "rgb": scene.rgb,
        "depth": np.rint(scene.depth.clip(0, 1) * 65535).astype(np.uint16),
        "mask": scene.mask,
        "labels": np.array([scale.labels for scale in scene.scales], np.uint16),
        "boxes": pad_proposals(scene.boxes, settings),
        "objectness": pad_proposals(scene.objectness, settings),
        "gist": gist(scene.rgb),
        "signature": copies.signature(scene.rgb),
    }


def pad_proposals(rows: np.ndarray, settings: Settings) -> Float[np.ndarray, "proposals ..."]:
    """Fills a row per proposal up to M rows with NaN."""
    padded = np.full((settings.proposals, *rows.shape[1:]), np.nan, np.float32)
    padded[: len(rows)] = rows
    return padded


def map_tables(folder: Path, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Memory-maps the named tables."""
    return {
        name: np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r", allow_pickle=False))
        for name in names
    }
