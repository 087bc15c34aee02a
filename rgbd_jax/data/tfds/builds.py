"""Finding and reading the datasets that `tfds build` made. TFDS is imported only to read one."""

import dataclasses
import functools
import hashlib
import json
import os
import shlex
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rgbd_jax._util.parallel import map_readable, thread_map
from rgbd_jax._util.storage import read_json
from rgbd_jax.data.benchmarks import BENCHMARKS
from rgbd_jax.data.discovery.layouts import discover
from rgbd_jax.data.discovery.selection import select_shelves
from rgbd_jax.data.discovery.shelves import Shelf, files_of
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import InputError
from rgbd_jax.images.frames import Frame, read_frame
from rgbd_jax.images.locations import File

FORMAT_VERSION = 1
TFDS_VERSION = f"{FORMAT_VERSION}.0.0"
FILE_FORMAT = "array_record"  # The one that can be read in any order without TensorFlow.
METADATA = "metadata.json"
SOURCES = (*BENCHMARKS, "scenes", "rgbd_folder")
BUILDERS = (*SOURCES, "depth_plus")


def data_dir() -> Path:
    """Returns the folder that TFDS builds in."""
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def names(root: Path | None = None) -> list[str]:
    """Returns the datasets of ours that are built under `root`, as `name` or `name/config`."""
    root = root or data_dir()
    found = {
        path.parent.parent.relative_to(root).as_posix().removesuffix("/default")
        for name in BUILDERS
        for path in root.glob(f"{name}/**/[0-9]*.0.0/{METADATA}")
    }
    return sorted(found)


def locate(data: str, root: Path | None = None) -> Path | None:
    """Returns the folder of a build, given its name or its path, or None if there is none.

    With a `root`, `data` is a name within it. Without one, an existing path wins over a name.
    """
    path = Path(data).expanduser()
    if root or not path.exists():
        name = data if "/" in data else data.lower().replace("-", "_")
        path = (root or data_dir()) / name / ("default" if name == "rgbd_folder" else "")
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


def read_metadata(folder: Path) -> dict[str, Any]:
    """Returns what our builder recorded in a build."""
    if not (folder / METADATA).is_file():
        raise InputError(f"{folder} was not built by rgbd-jax. Build it from our datasets/ folder.")
    return read_json(folder / METADATA, FORMAT_VERSION, "builder", "splits", "identity", "partial")


def open_build(folder: Path) -> list[Split]:
    """Returns a build's splits, or raises InputError if it is partial or its files have changed."""
    stored = read_metadata(folder)
    check_fresh(folder, stored)
    return _open_records(folder.resolve(), stored)


def is_whole(folder: Path) -> bool:
    """Tells whether every scene of a build can be read."""
    splits, problems = _open_records(folder, read_metadata(folder)), list[str]()
    for _ in map_readable(
        lambda s: s.read(), (s for each in splits for s in each.samples), problems
    ):
        pass
    return not problems


def _open_records(folder: Path, stored: Mapping[str, Any]) -> list[Split]:
    import tensorflow_datasets as tfds

    remedy = _remedy(folder, stored)
    try:
        builder = tfds.builder_from_directory(folder)
    except Exception as error:  # Protobuf, JSON and TFDS each have their own.
        raise InputError(f"{folder} is damaged ({error}). Delete it. {remedy}.") from error
    if (kind := builder.info.file_format.value) != FILE_FORMAT:
        raise InputError(f"{folder} is in the format {kind}, and we read {FILE_FORMAT}. {remedy}.")
    encoded = dict.fromkeys(("image", "mask"), tfds.decode.SkipDecoding())
    splits = []
    for part, split in stored["splits"].items():
        records = builder.as_data_source(part, decoders=encoded)
        read = functools.partial(_read, records, threading.Lock(), remedy)
        samples = []
        for index, scene in enumerate(split["scenes"]):
            origin = f"{scene['name']} in {folder}, {part}"
            load = functools.partial(read, index, origin)
            samples.append(Sample(files=(origin,), read=load, stamp=stored["identity"], **scene))
        splits.append(
            Split(f"{stored['title']}/{part}", part, samples, split["roles"], split["benchmark"])
        )
    return splits


def _remedy(folder: Path, stored: Mapping[str, Any]) -> str:
    """Returns a sentence with the command that repeats a build, with the same options."""
    builder, above = stored["builder"], folder.absolute().parent
    words = ["tfds", "build", f"datasets/{builder}"]
    if stored["manual_dir"]:
        words += ["--manual_dir", stored["manual_dir"]]
    if builder in ("rgbd_folder", "depth_plus"):
        words += ["--config", _config(above, stored)]
        above = above.parent
    return f"Run `{shlex.join([*words, '--data_dir', str(above.parent)])}`"


def _config(folder: Path, stored: Mapping[str, Any]) -> str:
    """Returns the --config that a build in a config's folder was made with."""
    options: dict[str, Any] = {"name": folder.name}
    if parents := [_name_of(Path(parent).parent) for parent in stored["parents"]]:
        options |= {"source": parents[0], "database": parents[1:]}
    if folder.name in ("default", *(name.replace("/", ".") for name in parents[:1])):
        return folder.name  # TFDS takes no options for a config that the builder itself offers.
    given = zip(("near", "untagged"), stored["identity"].split()[1:], strict=False)
    return json.dumps(options | {key: value for key, value in given if value != "None"})


def _name_of(dataset: Path) -> str:
    own = dataset.parent.name == "rgbd_folder"
    return f"rgbd_folder/{dataset.name}" if own else dataset.name


def check_fresh(folder: Path, stored: Mapping[str, Any]) -> None:
    """Raises InputError if a build is partial or stale. Deleted source files are no error."""
    if stored["partial"]:
        raise InputError(
            f"{folder} is a partial build, made with --max_examples_per_split. "
            f"{_remedy(folder, stored)}."
        )
    changed = []
    if stored["manual_dir"] and (root := Path(stored["manual_dir"])).exists():
        shelves = select_shelves(root, discover(root).shelves, stored["builder"]).shelves
        if shelves and fingerprint_files(shelves) != stored["fingerprint"]:
            changed.append(root)
    for parent in filter(Path.exists, map(Path, stored["parents"])):
        check_fresh(parent, metadata := read_metadata(parent))
        if metadata["identity"] != stored["parents"][str(parent)]:
            changed.append(parent)
    if changed:
        raise InputError(
            f"{folder} is stale: {changed[0]} has changed since. {_remedy(folder, stored)}."
        )


def _read(records: Any, lock: threading.Lock, remedy: str, index: int, origin: str) -> Frame:
    try:
        with lock:  # The source opens its readers on first use.
            example = records[index]
    except Exception as error:  # ArrayRecord raises several kinds for a damaged file.
        raise InputError(f"{origin} is damaged ({error}). {remedy}.") from error
    frame = read_frame(
        File(origin, lambda: example["image"]), mask=File(origin, lambda: example["mask"])
    )
    bits = int(example["depth_bits"])
    depth = example["depth"].astype({8: np.uint8, 16: np.uint16}.get(bits, np.float32))
    return dataclasses.replace(frame, depth=depth if bits else None, encodings={})
