"""Files on disk and inside zip archives, behind one interface."""

import dataclasses
import functools
import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from rgbd_jax.errors import InputError, refuse

MAX_FILE_BYTES = 2**31
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


@dataclasses.dataclass(frozen=True, slots=True)
class File:
    """Bytes that can be read on demand from any thread, and a name for messages.

    Without `load`, the name is a path. `stamp` changes whenever the bytes do.
    """

    name: str
    load: Callable[[], bytes] | None = dataclasses.field(default=None, compare=False, repr=False)
    size: int = dataclasses.field(default=0, compare=False)
    stamp: int = dataclasses.field(default=0, compare=False)

    @classmethod
    def at(cls, path: "File | Path | str") -> "File":
        """Returns the file at `path`."""
        if isinstance(path, File):
            return path
        try:
            state = os.stat(path)  # noqa: PTH116
        except OSError:  # Reading it will say why.
            return cls(str(path))
        stamp = hash((state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
        return cls(str(path), None, state.st_size, stamp)

    def open(self) -> IO[bytes]:
        """Returns the contents as a stream, so that a header can be read alone."""
        if self.size > MAX_FILE_BYTES:
            raise InputError(f"{self.name} is larger than the limit of 2 GiB a file. Shrink it.")
        try:
            return io.BytesIO(self.load()) if self.load else Path(self.name).open("rb")
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"{self.name} cannot be read ({cause}). Check or replace it."
            ) from error

    def read(self) -> bytes:
        """Returns the contents, or raises InputError."""
        with self.open() as stream:
            return stream.read()


def list_files(root: Path, *, recursive: bool = True) -> dict[PurePosixPath, File]:
    """Returns the files in a folder or zip archive by relative path, in order.

    An archive in the folder counts as a folder named after it. Hidden files and the clutter that
    operating systems leave are skipped.
    """
    if root.is_dir():
        found = _walk(root, PurePosixPath(), recursive, frozenset())
    elif root.is_file() and root.suffix.lower() == ".zip":
        found = _members(root)
    else:
        state = "is neither a folder nor a zip archive" if root.exists() else "does not exist"
        raise InputError(f"{root} {state}. Check the path.")
    return dict(sorted(found, key=lambda entry: entry[0].parts))


def is_clutter(name: str) -> bool:
    """Tells whether a name is that of a hidden file, or of one that a system left behind."""
    return name.startswith(".") or name.lower() in _CLUTTER


def _walk(
    folder: Path, prefix: PurePosixPath, recursive: bool, above: frozenset[Path]
) -> Iterator[tuple[PurePosixPath, File]]:
    if (real := folder.resolve()) in above:  # A link back to a parent.
        return
    for entry in list(os.scandir(folder)):
        if is_clutter(entry.name):
            continue
        path, relative = Path(entry), prefix / entry.name
        if entry.is_dir():
            if recursive:
                yield from _walk(path, relative, recursive, above | {real})
        elif recursive and path.suffix.lower() == ".zip":
            members = dict(_members(path))
            if not _is_unpacked(path, members):
                yield from (
                    (relative.with_suffix("") / name, file) for name, file in members.items()
                )
        else:
            yield relative, File.at(path)


def _is_unpacked(archive: Path, members: Iterable[PurePosixPath]) -> bool:
    """Tells whether an archive's files lie beside it. Raises InputError if only some do."""
    bases = (archive.parent, archive.with_suffix(""))
    names = [name for name in members if name.suffix.lower() not in (".txt", ".md")]
    missing = [name for name in names if not any((base / name).is_file() for base in bases)]
    if 0 < len(missing) < len(names):
        raise InputError(
            f"{archive} is partly unpacked beside itself: {len(missing)} of its files are missing, "
            f"such as {missing[0]}. Unpack it again, or move the archive away if you removed those."
        )
    return len(missing) < len(names)


def _members(path: Path) -> Iterator[tuple[PurePosixPath, File]]:
    try:
        archive = zipfile.ZipFile(path)  # Stays open for as long as one of its files is held.
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Download it again.") from error
    members = [(PureWindowsPath(info.filename), info) for info in archive.infolist()]
    refuse(
        f"{path} has an entry that leaves its folder: {info.filename}. Do not unpack it; get a "
        "clean copy."
        for name, info in members
        if name.anchor or ".." in name.parts
    )
    refuse(
        f"{path} holds {info.filename} twice. Pack it again with one of them."
        for _, info in members
        if not info.is_dir() and archive.getinfo(info.filename) is not info
    )
    for name, info in members:
        if not info.is_dir() and not any(map(is_clutter, name.parts)):
            load = functools.partial(archive.read, info)
            yield (
                PurePosixPath(*name.parts),
                File(f"{path}/{info.filename}", load, info.file_size, info.CRC),
            )
