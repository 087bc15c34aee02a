"""List files, such as `train.txt` and `test.lst`, that say which scenes a split has."""

import codecs
import collections
import csv
import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from rgbd_jax.data.discovery.names import core_of, fold, is_picture, split_of
from rgbd_jax.errors import InputError
from rgbd_jax.images.formats import SUFFIXES
from rgbd_jax.images.locations import File

LIST_SUFFIXES = (".txt", ".lst", ".list", ".csv", ".tsv")
_ENCODINGS = {  # UTF-32 comes first, since one of its marks starts as UTF-16's does.
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    b"": "utf-8-sig",
}
_LIST_WORDS = re.compile(r"(?:list|file|name|split|image|pair|stem|scene)s?|(?<!val)ids?")
_TRAINVAL = re.compile(r"(?<![a-z])train(?:ing)?[\W_]?val(?:id|idation)?(?:sets?)?(?![a-z])")
_HEADING = re.compile(
    r"(?:(?:file|name|stem|path|id|image|img|photo|picture|rgb|colou?r|scene|sample|frame)"
    r"s?[ _-]?)+"
)
_EXTENSION = f"({'|'.join(map(re.escape, SUFFIXES))})"
# Names may hold spaces, so a space ends one only after an extension.
_EXTENSION_THEN_GAP = re.compile(rf'{_EXTENSION}"?[\s,;]+', re.I)


def list_split(path: PurePath) -> str | None:
    """Returns the split that a list is named after: `train`, `val`, `test`, `trainval` or None."""
    words = _without_list_words(path.stem)
    if _TRAINVAL.search(words):
        return None if "test" in words else "trainval"
    return split_of(path.stem) or split_of(words)


def is_list(path: PurePath) -> bool:
    """Tells whether a file's name is that of a split's list."""
    return path.suffix.lower() in LIST_SUFFIXES and list_split(path) is not None


def is_surely_list(path: PurePath) -> bool:
    """Tells whether a name can only be a list's: `train_list.txt`, but not `train_log.txt`."""
    return not core_of(_TRAINVAL.sub("", _without_list_words(path.stem)))


def _without_list_words(stem: str) -> str:
    return _LIST_WORDS.sub(" ", fold(re.sub(r"(?<=[^\W_])(?=[A-Z][a-z])", " ", stem)))


@dataclasses.dataclass(frozen=True)
class Table:
    """The cells of a list file. `header` is empty if the file has no header row."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def column(self, index: int) -> list[str]:
        """Returns a column's cells, with an empty one for each row that is too short."""
        return [row[index] if index < len(row) else "" for row in self.rows]

    def heading(self, index: int) -> str:
        """Returns what the header calls a column, in lower case."""
        return fold(self.header[index]) if index < len(self.header) else ""


def read_list(file: File, is_scene: Callable[[str], bool] = lambda _: False) -> Table:
    """Reads a list file as a text editor or a spreadsheet saves it.

    A header is a row above the first scene with a cell such as `name` or `image_path`. Titles above
    it, empty rows and comments are skipped. If `is_scene` accepts a whole line as the name of a
    scene, that line is never skipped or cut into cells.
    """
    lines = [line for line in _text_of(file).splitlines() if line.strip()]
    lines = [line for line in lines if is_scene(line) or not line.startswith(("#", "sep="))]
    separator = max("\t;,|", key=lambda mark: sum(mark in line for line in lines))
    rows = [_cells(line, separator, is_scene) for line in lines]
    rows = [row for row in rows if any(row)]
    for index, row in enumerate(rows):
        if any(is_scene(cell) or is_picture(PurePath(cell)) for cell in row):
            break
        if any(_HEADING.fullmatch(fold(cell)) for cell in row):
            return _of_one_split(Table(row, rows[index + 1 :]), file)
    return Table([], rows)


def _of_one_split(table: Table, file: File) -> Table:
    """Raises InputError if a column puts some rows in another split than the file's name does."""
    own = list_split(PurePath(file.name))
    for index in range(len(table.header)):
        said = {split_of(cell) for cell in table.column(index) if not core_of(cell)}
        if others := said - {own, None}:
            raise InputError(
                f"{file.name} marks some rows as {min(map(str, others))} under "
                f"'{table.header[index]}'. Give each split a list of its own."
            )
    return table


def _text_of(file: File) -> str:
    data = file.read()
    encoding = next(name for mark, name in _ENCODINGS.items() if data.startswith(mark))
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        name = encoding.removesuffix("-sig").upper()
        raise InputError(f"{file.name} is not {name} text. Save it as UTF-8.") from error


def _cells(line: str, separator: str, is_scene: Callable[[str], bool]) -> list[str]:
    one_name = is_scene(line) and not re.search(rf"[{separator}].*[/\\]", line)
    spaced_paths = re.search(rf"{_EXTENSION} ", line, re.I)
    if one_name or spaced_paths or len(line) > csv.field_size_limit():
        cells = [line]
    else:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [
        name.strip().strip('"')
        for cell in cells
        for name in _EXTENSION_THEN_GAP.sub("\\1\n", cell.strip()).split("\n")
    ]


def scene_column(file: File, table: Table, find: Callable[[str], object]) -> list[str]:
    """Returns the cells of the column that names scenes. `find` gives a cell's scene, or None.

    That is the column in which most rows name a different scene. If several columns qualify and
    disagree, as row numbers can with numbered scenes, the header must say which is meant.
    """
    width = max(map(len, table.rows), default=1)
    found = [set(map(find, table.column(index))) - {None} for index in range(width)]
    columns = [index for index in range(width) if 2 * len(found[index]) > len(table.rows)]
    headed = [index for index in range(width) if _HEADING.fullmatch(table.heading(index))]
    named = [index for index in headed if table.heading(index) != "id"]
    choices = ([index for index in each if found[index]] for each in (named, headed, columns))
    columns = next(filter(None, choices), [max(range(width), key=lambda i: len(found[i]))])
    first = found[columns[0]]
    if any(found[index] - first for index in columns):
        raise InputError(
            f"{file.name} has several columns that name different scenes. Put the heading `name` "
            "over the right one alone."
        )
    return table.column(columns[0])


def listed_stem(cell: str) -> str:
    """Returns the stem that an entry names. A dot that starts no extension is part of it."""
    name = PureWindowsPath(cell.strip())
    return name.stem if is_picture(name) else name.name


class PathIndex:
    """Finds the file that a list means, though its paths may come from another machine."""

    def __init__(self, paths: Iterable[PurePosixPath]) -> None:
        self._by_name = collections.defaultdict(list)
        for path in paths:
            self._by_name[fold(path.name)].append(path)

    def find(self, name: PurePath, near: PurePosixPath) -> PurePosixPath | None:
        """Returns the path whose ending best matches `name`. Closeness to `near` breaks a tie."""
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
