"""List files, such as `train.txt` and `test.lst`, that say which scenes a split has."""

import collections
import re
from collections.abc import Iterable
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from rgbd_jax.data.names import fold, is_picture, split_of
from rgbd_jax.errors import InputError
from rgbd_jax.images.files import File
from rgbd_jax.images.formats import SUFFIXES

# Names may hold spaces, so a line is cut only after an extension.
_EXTENSION_THEN_GAP = re.compile(rf"(\.(?:{'|'.join(s[1:] for s in SUFFIXES)}))\"?[\s,;]+", re.I)


def is_list(path: PurePath) -> bool:
    """Tells whether a file's name is that of a split's list."""
    return path.suffix.lower() in (".txt", ".lst", ".list") and split_of(path.stem) is not None


def read_list(file: File) -> list[list[PureWindowsPath]]:
    """Returns the names on each line: a stem, a path, or the paths of photo, depth and mask."""
    try:
        lines = [line.strip() for line in file.read().decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise InputError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from error
    return [
        [
            PureWindowsPath(name.strip('"'))
            for name in _EXTENSION_THEN_GAP.sub("\\1\n", line).splitlines()
        ]
        for line in lines
        if line
    ]


def listed_stem(name: PurePath) -> str:
    """Returns the stem that an entry names. A dot that starts no extension is part of it."""
    return name.stem if is_picture(name) else name.name


class PathIndex:
    """Finds the file that a list means, though its paths may come from another machine."""

    def __init__(self, paths: Iterable[PurePosixPath]) -> None:
        self._by_name = collections.defaultdict(list)
        for path in paths:
            self._by_name[fold(path.name)].append(path)

    def find(self, name: PurePath, near: PurePosixPath) -> PurePosixPath | None:
        """Returns the one path that ends most like `name`, and then lies closest to `near`."""
        ranked = collections.defaultdict(list)
        for path in self._by_name.get(fold(name.name), []):
            ending = _shared(path.parts[::-1], name.parts[::-1])
            if ending >= min(len(name.parts), len(path.parts), 2):
                ranked[ending, _shared(path.parts, near.parts)].append(path)
        best = ranked[max(ranked)] if ranked else []
        return best[0] if len(best) == 1 else None


def _shared(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    same = [fold(a) == fold(b) for a, b in zip(first, second, strict=False)]
    return [*same, False].index(False)
