"""Finding and reading the datasets that `tfds build` made. TFDS is imported only to read one."""

import functools
import hashlib
import os
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rgbd_jax.data.benchmarks import BENCHMARKS
from rgbd_jax.data.layouts import Shelf, discover, files_of
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.data.selection import select_shelves
from rgbd_jax.errors import InputError
from rgbd_jax.images.files import File
from rgbd_jax.images.frames import Frame, read_mask, read_photo
from rgbd_jax.parallel import thread_map
from rgbd_jax.storage import read_json

FORMAT_VERSION = 1
TFDS_VERSION = f"{FORMAT_VERSION}.0.0"
METADATA = "metadata.json"
BUILDERS = (*BENCHMARKS, "scenes", "rgbd_folder")


def data_dir() -> Path:
    """Returns the folder that TFDS builds in."""
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def names() -> list[str]:
    """Returns the built datasets of ours, as `name` or `name/config`."""
    found = {
        path.parent.parent.relative_to(data_dir()).as_posix()
        for name in BUILDERS
        for path in data_dir().glob(f"{name}/**/[0-9]*.0.0/{METADATA}")
    }
    return sorted(found)


def locate(data: str) -> Path | None:
    """Returns the folder of the build that `data` names or is. Any other folder comes first."""
    path = Path(data).expanduser()
    if not path.exists():
        name = data.lower().replace("-", "_") if "/" not in data else data
        path = data_dir() / name
        if name == "rgbd_folder":
            path /= "default"
    builds = [info.parent for info in path.glob("[0-9]*.0.0/dataset_info.json")]
    newest = max(builds, key=lambda build: (len(build.name), build.name), default=path)
    return newest if (newest / "dataset_info.json").is_file() else None


def fingerprint_files(shelves: Iterable[Shelf]) -> str:
    """Returns a SHA-256 of the splits, names and bytes that a build is made from."""

    def digest(file: File) -> bytes:
        return hashlib.sha256(os.fsencode(Path(file.name).name) + file.read()).digest()

    total = hashlib.sha256()
    for shelf in shelves:
        total.update(str(shelf.split).encode())
        total.update(b"".join(thread_map(digest, files_of(shelf.groups))))
    return total.hexdigest()


def open_build(folder: Path) -> list[Split]:
    """Returns a build's splits, or raises InputError if it is partial or its files have changed."""
    if not (folder / METADATA).is_file():
        raise InputError(f"{folder} was not built by rgbd-jax. Build it from our datasets/ folder.")
    stored = read_json(folder / METADATA, FORMAT_VERSION)
    remedy = _remedy(stored)
    if stored["partial"]:
        raise InputError(
            f"{folder} is a partial build, made with --max_examples_per_split. {remedy} without."
        )
    check_fresh(folder, stored)

    import tensorflow_datasets as tfds

    builder = tfds.builder_from_directory(folder)
    benchmark = stored["builder"] if stored["builder"] in BENCHMARKS else None
    splits = []
    for part, entries in stored["splits"].items():
        encoded = dict.fromkeys(("image", "mask"), tfds.decode.SkipDecoding())
        records = builder.as_data_source(part, decoders=encoded)
        read = functools.partial(_read, records, threading.Lock())
        name, samples = f"{stored['title']}/{part}", []
        for index, entry in enumerate(entries):
            origin = f"{entry['name']} in {folder}"
            load = functools.partial(read, index, origin, remedy)
            samples.append(Sample(entry["name"], (origin,), entry["source"], load, entry["near"]))
        splits.append(Split(name, part, samples, stored["roles"][part], benchmark))
    return splits


def _remedy(stored: Mapping[str, Any]) -> str:
    return f"Run `tfds build datasets/{stored['builder']}` again"


def check_fresh(folder: Path, stored: Mapping[str, Any]) -> None:
    """Compares a build with its files. It stands by itself once they are gone."""
    if stored["manual_dir"] is None or not (root := Path(stored["manual_dir"])).exists():
        return
    shelves = select_shelves(root, discover(root).shelves, stored["builder"])
    if shelves and fingerprint_files(shelves) != stored["fingerprint"]:
        raise InputError(
            f"{folder} is stale: {root} has changed since it was built. {_remedy(stored)}."
        )


def _read(records: Any, lock: threading.Lock, index: int, origin: str, remedy: str) -> Frame:
    try:
        with lock:  # The source opens its readers on first use.
            example = records[index]
    except Exception as error:  # ArrayRecord raises several kinds for a damaged file.
        raise InputError(f"{origin} is damaged ({error}). {remedy} with --overwrite.") from error
    rgb = read_photo(File(f"{origin}: image", lambda: example["image"]))
    mask = read_mask(File(f"{origin}: mask", lambda: example["mask"]))
    bits = int(example["depth_bits"])
    depth = example["depth"].astype({8: np.uint8, 16: np.uint16}.get(bits, np.float32))
    return Frame(rgb, depth if bits else None, mask)
