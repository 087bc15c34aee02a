"""Reading a role, a split and the stem that pairs files from the names of files and folders."""

import collections
import dataclasses
import hashlib
import re
import unicodedata
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any, Literal, TypeVar

import numpy as np

from rgbd_jax.images.formats import SUFFIXES

Role = Literal["photo", "depth", "mask", "map"]
Named = TypeVar("Named", bound=Any)

_FILE_WORDS: dict[Role, str] = {
    "depth": "depth|disp|disparity",
    "mask": "gt|mask",
    "photo": "rgb|colou?r|ori|image",
    "map": "sal|saliency|pred|rgb|colou?r|ori|image|gt",  # A map is named after photo or mask.
}
_FILE_PATTERNS = {
    role: re.compile(rf"(?<![^\W_])(?:{words})(?![^\W_])") for role, words in _FILE_WORDS.items()
}
# A VOC export can hold the same masks several times. Of these folders, the first present is read.
VOC_MASKS = tuple(f"segmentation{kind}" for kind in ("classpng", "class", "objectpng", "object"))
_FOLDER_PATTERNS: dict[Role, re.Pattern[str]] = {
    "photo": re.compile(r"(rgb|image|img|photo|colou?r|lr|jpegimage)s?(images?)?"),
    "depth": re.compile(
        r"(raw|aligned)?depths?(maps?|images?|aligned|registered|tocolou?r)?|disparity"
    ),
    "mask": re.compile("|".join(["(gt|mask|groundtruth|label|annotation)s?", *VOC_MASKS])),
}
_SPLIT = re.compile(r"(?<![a-z])(train|test|val)(?:ing|id|idation)?(?:data)?(?:sets?)?(?![a-z])")


def fold(name: str) -> str:
    """Normalises a name for comparison, by folding its letter case and composing its accents."""
    return unicodedata.normalize("NFC", name).casefold()


def is_picture(path: PurePath) -> bool:
    """Tells by its extension whether a file is one that we try to read."""
    return path.suffix.lower() in SUFFIXES


def bare_stem(stem: str, role: Role) -> str:
    """Folds a stem and takes out its role's word: `A1_Depth` gives `a1`, and `depth_7` `7`."""
    stem = fold(stem)
    if not (words := list(_FILE_PATTERNS[role].finditer(stem))):
        return stem
    start, end = words[-1].span()
    return stem[: start - 1] + stem[end:] if start else stem[end + 1 :]


def split_of(name: str) -> str | None:
    """Returns `train`, `test` or `val` if a name holds exactly one of those words, else None."""
    found = set(_SPLIT.findall(fold(name)))
    return found.pop() if len(found) == 1 else None


def core_of(name: str) -> str:
    """Returns a name's letters and digits without its split word: `NLPR_test` gives `nlpr`."""
    return re.sub(r"[\W_]", "", _SPLIT.sub("", fold(name)))


def folder_role(name: str) -> Role | None:
    """Returns the role of the files in a folder named like `RGB`, `GT` or `train_depth`."""
    letters = re.sub("^dutst[re]", "", core_of(name))  # DUTS has `DUTS-TR-Image`.
    return next(
        (role for role, words in _FOLDER_PATTERNS.items() if words.fullmatch(letters)), None
    )


def name_pattern(stem: str) -> str:
    """Replaces each number in a stem: `000123_left` gives `#_left`."""
    return re.sub(r"\d+", "#", fold(stem))


def fingerprint_names(stems: Iterable[str]) -> str:
    """Returns the SHA-256 of the stems, sorted bytewise, each followed by a newline."""
    encoded = sorted(stem.encode(errors="surrogateescape") for stem in stems)
    return hashlib.sha256(b"".join(stem + b"\n" for stem in encoded)).hexdigest()


def name_paths(paths: Sequence[Path]) -> dict[str, Path]:
    """Returns the paths keyed by their last part, or by the whole path if that part repeats."""
    names = [path.resolve().name.removesuffix(".zip") for path in paths]
    return {
        name if names.count(name) == 1 else str(path): path
        for name, path in zip(names, paths, strict=True)
    }


def with_distinct_names(splits: list[Named]) -> list[Named]:
    """Numbers the splits or sets that share a name, so that results can be keyed by it."""
    seen: collections.Counter[str] = collections.Counter()
    renamed = []
    for split in splits:
        seen[split.name] += 1
        suffix = f" ({seen[split.name]})" if seen[split.name] > 1 else ""
        renamed.append(dataclasses.replace(split, name=split.name + suffix))
    return renamed


def generator_for(name: str) -> np.random.Generator:
    """Returns a random generator that is seeded by a scene's name alone."""
    return np.random.default_rng(zlib.crc32(ascii(name).encode()))
