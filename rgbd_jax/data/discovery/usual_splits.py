"""Dividing a whole NJU2K or NLPR that comes without lists, as published work divides it."""

import dataclasses
import itertools
from pathlib import Path

from rgbd_jax.data.benchmarks import BENCHMARKS, benchmark_in
from rgbd_jax.data.discovery.names import bare_stem, fingerprint_names, split_of
from rgbd_jax.data.discovery.shelves import Shelf

# The digits of each test stem make a number. These are the steps from one such number to the next.
_STEPS = {
    "nju2k": """
        8 5 4 6 2 1 1 1 6 6 3 41 3 2 1 7 3 10 1 3 3 2 3 2 8 2 5 6 10 1 1 5 5 9 7 4 1 8 2 1 9 5 2 1 3
        4 4 10 2 1 11 6 1 3 7 1 2 2 1 3 19 19 1 2 2 1 12 1 1 4 1 4 5 4 3 2 2 4 4 9 2 3 2 4 3 5 1 6 1
        2 4 15 3 2 15 3 2 1 1 2 1 3 5 6 3 2 2 2 8 4 2 6 3 1 11 3 10 8 1 7 2 1 2 4 7 8 5 10 1 4 5 1 2
        11 1 5 5 4 1 3 7 3 1 1 1 5 1 2 6 1 2 1 3 9 3 10 8 4 2 1 2 1 1 1 3 5 1 6 6 1 6 5 1 1 14 5 7 3
        2 5 2 5 1 2 9 2 3 7 1 10 6 1 2 2 7 5 9 1 2 5 4 3 3 5 8 10 1 9 4 5 6 1 6 1 2 8 4 6 1 1 2 6 8
        1 1 9 7 12 2 2 2 8 4 2 2 8 2 8 1 7 2 3 6 4 3 11 4 3 6 1 2 1 4 6 12 2 6 3 7 2 2 13 1 2 3 1 6
        9 3 1 3 1 2 8 8 1 3 2 2 2 2 5 8 3 8 3 2 2 15 6 2 1 2 3 6 2 1 2 10 1 5 7 1 1 2 4 1 10 3 8 7 1
        3 2 1 1 5 3 4 3 4 3 4 4 1 8 1 7 2 2 6 5 1 1 5 9 10 1 4 3 3 1 3 6 1 3 2 2 1 4 3 3 7 2 2 4 5
        16 2 5 1 10 3 4 2 2 5 7 5 1 2 7 5 2 5 3 8 2 1 5 3 3 4 5 1 4 4 1 9 6 1 3 15 3 1 2 1 1 2 11 8
        1 2 2 1 3 6 18 1 1 1 1 4 4 3 3 4 2 2 1 1 7 2 2 5 13 9 1 8 2 1 2 6 2 10 6 1 2 1 5 4 9 2 2 1 1
        1 1 4 5 5 1 7 6 8 3 5 3 1 6 3 1 1 4 2 2 2 5 1 3 6 1 4 3 5 7 2 3 3 2 2 3 4 2 1 1 2 1 1 3 7 1
        6 1 2 3 3 1 1 1
    """,
    "nlpr": """
        1020344 491 4583 502 5481 27 1079 738 64 70095 451 961881 5381 114 791 203 230 480 101
        1019481 1389 333 609 274 690 4934 206 3062 196 734 9 936303 155 1224 10671 10327 514 67 1137
        4953 314 331 191 18 148 646 449 315 990498 129 557 536 479 189 107 8020 377 124 613 7065
        963946 456 31 4458 12533 1423 5761 1628 88 169 425 621 281 1113 986205 88 4122 674 5121 598
        3550 638 201 5888 1000699 31 183 111 376 84 219 179 247 259 196 23 16 197 53 17 10 119 3 107
        166 11 8 9 250 19513 32 804 4696 901977 629 58 243 165 16 814 560 6340 2211 194 8474 688 106
        419 219 860 292 103 303 5635 33291 290 184 194 32 58 33 25 274 5 63 109 33 361 130 48318 555
        220 185 91 129 7 61 106 15 186 419 884333 142 310 128 414 54 230 263 4 17 104 17 68 5 235 62
        9 20 100 783 12802 20 4 9 4157 237 5 78 16 65 29 102 103 84 73 95 1019 188 291 29 80 13 128
        60 28 11 250 4 32 86 12 59824 78 622 80 14 558 123 70 446 509 186 4968 433 19358 340 72 109
        686 321 203 186 31 752 17 11 312 76 313 492 278 633 102 582 6 908478 26 12 78 39 75 12 60 27
        84 202 3 213 78 12 87 16 24 207 43 30 7 7 4282 78 36 63 240 75 86 124 22 152 9 40 5 58 19 74
        36 59 993413 10 324 85 21 596 104 5045 21 232 1375 24 356
    """,
}


def _stem(benchmark: str, number: int) -> str:
    if benchmark == "nju2k":
        return f"{number:06}_left"
    digits = str(number)
    return f"{digits[:-6]}_{digits[-6:-4]}-{digits[-4:-2]}-{digits[-2:]}"


TEST_STEMS = {
    key: frozenset(_stem(key, number) for number in itertools.accumulate(map(int, steps.split())))
    for key, steps in _STEPS.items()
}


def divide_as_usual(root: Path, shelf: Shelf, notes: list[str]) -> list[Shelf]:
    """Divides a whole benchmark into its usual two splits. Any other shelf is left as it is.

    A shelf is whole if it has exactly the usual stems, or if it is named after the benchmark and
    has all its test scenes among others.
    """
    top = root.absolute()
    if shelf.split or split_of(top.name):
        return [shelf]
    stems = {group: bare_stem(bare_stem(group.name, "mask"), "photo") for group in shelf.groups}
    claimed = benchmark_in(top.parent.name, top.name.removesuffix(".zip"), *shelf.folder.parts)
    for key, wanted in TEST_STEMS.items():
        test = [group for group, stem in stems.items() if stem in wanted]
        train = [group for group, stem in stems.items() if stem not in wanted]
        if 2 * len(test) <= len(wanted) or len(train) < len(test):
            continue
        known = BENCHMARKS[key]
        exact = fingerprint_names(stems[group] for group in train) == known.fingerprints["train"]
        if len(test) == len(wanted) and (exact or claimed == key):
            return [
                dataclasses.replace(shelf, split="test", groups=test),
                Shelf(shelf.folder, "train", train),
            ]
        notes.append(
            f"{root / shelf.folder} has {len(test)} of {known.title}'s {len(wanted)} usual test "
            "stems, but is not that whole set, so it is not divided. To keep them out of training, "
            "add train.txt and test.txt."
        )
    return [shelf]
