"""Files on disk and inside zip archives, behind one interface."""

import contextlib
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
_UTF8_FLAG = 0x800


@dataclasses.dataclass(frozen=True, slots=True)
class File:
    """A file on disk or in a zip archive, which any thread can read on demand.

    Attributes:
        name: The file's name in messages. Without `load`, it is also the path that is read.
        load: A function that returns the bytes, for a file that has no path of its own.
        size: The size in bytes.
        stamp: A number that changes whenever the bytes do.
    """

    name: str
    load: Callable[[], bytes] | None = dataclasses.field(default=None, compare=False, repr=False)
    size: int = dataclasses.field(default=0, compare=False)
    stamp: int = dataclasses.field(default=0, compare=False)

    @classmethod
    def at(cls, path: "File | Path | str") -> "File":
        """Refers to a file on disk, without reading it.

        Args:
            path: The file's path. A `File` is returned as it is.

        Returns:
            The file. If it is missing, the error comes when it is read.
        """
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
    operating systems leave are skipped. An empty folder is listed too, with a slash after its name.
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
    try:
        entries = {e: e.is_dir() for e in os.scandir(folder) if not is_clutter(e.name)}
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be read ({error.strerror}). Give access, or move it away."
        ) from error
    if not entries and prefix.parts:
        yield prefix, File(f"{folder}/")
    for entry, is_folder in entries.items():
        path, relative = Path(entry), prefix / entry.name
        if is_folder:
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
    names = [name for name in members if name.suffix.lower() not in ("", ".txt", ".md")]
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
    members = [(PureWindowsPath(_name_of(info)), info) for info in archive.infolist()]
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
    members = [(name, info) for name, info in members if not any(map(is_clutter, name.parts))]
    filled = {parent for name, _ in members for parent in name.parents}
    for name, info in members:
        if not (info.is_dir() and name in filled):
            load = functools.partial(archive.read, info)
            yield (
                PurePosixPath(*name.parts),
                File(f"{path}/{_name_of(info)}", load, info.file_size, info.CRC),
            )


def _name_of(info: zipfile.ZipInfo) -> str:
    """Returns an entry's name. The `zip` command and macOS write UTF-8 without saying so."""
    if not info.flag_bits & _UTF8_FLAG:
        with contextlib.suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename
