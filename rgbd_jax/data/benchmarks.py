"""The public benchmarks: their names, usual splits and makers."""

import dataclasses
import re
from collections.abc import Collection, Mapping

from rgbd_jax.data.discovery.names import core_of, fingerprint_names, fold


@dataclasses.dataclass(frozen=True)
class Benchmark:
    """One public dataset.

    Attributes:
        title: Its name in tables.
        folder: A regular expression for the names that its folder goes by.
        counts: The size of each usual split.
        makers: The paper that introduced it, and where they publish it.
        stem: A regular expression for its stems, which picks it out of a merged folder.
        fingerprints: `fingerprint_names` of each usual split, where it is known.
    """

    title: str
    folder: str
    counts: Mapping[str, int]
    makers: str
    stem: str | None = None
    fingerprints: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def has_stem(self, stem: str) -> bool:
        """Tells whether a stem is named as this set's are."""
        return self.stem is not None and re.fullmatch(self.stem, fold(stem)) is not None


BENCHMARKS = {
    "nju2k": Benchmark(
        "NJU2K",
        r"nju2k|njud|njuds|njud?2000|nju2k.?new",
        {"train": 1485, "test": 500},
        "Ju et al., ICIP 2014: http://mcg.nju.edu.cn/publication/2014/icip14-jur/index.html",
        r"\d{6}_left",
        {
            "train": "3ee22e6c4c5f299286bb7f4077468e84a297f6627fa91c7e14696ab73c4335c6",
            "test": "fa5f96b6e5c54d151d4082f2552ad7030bcefcfa5e842b7f1195c746bbb965c6",
        },
    ),
    "nlpr": Benchmark(
        "NLPR",
        r"nlpr|rgbd.?1000",
        {"train": 700, "test": 300},
        "Peng et al., ECCV 2014: https://sites.google.com/site/rgbdsaliency/dataset",
        r"\d+_\d\d-\d\d-\d\d",
        {
            "train": "40d0982c61aa17372417632d52ffa9c792fc6df0428b20253ed6293e39f87da4",
            "test": "c7f4665c0f12459708cd35a6cf9ff445157b43ded1b6e968125b00d3f17c0996",
        },
    ),
    "dut_rgbd": Benchmark(
        "DUT-RGBD",
        r"dut.?rgbd|dutlf.?depth|dutlf.?d|dut",
        {"train": 800, "test": 400},
        "Piao et al., ICCV 2019: https://github.com/jiwei0921/DMRA_RGBD-SOD",
        r"\d{4}",
    ),
    "stere": Benchmark(
        "STERE",
        r"stereo?(?:1000|797)?|ssb",
        {"test": 1000},
        "Niu et al., CVPR 2012: http://web.cecs.pdx.edu/~fliu/",
    ),
    "lfsd": Benchmark(
        "LFSD",
        r"lfsd|flsd",
        {"test": 100},
        "Li et al., CVPR 2014: https://sites.duke.edu/nianyi/publication/saliency-detection-on-light-field/",
    ),
    "rgbd135": Benchmark(
        "RGBD135",
        r"rgbd.?135|des|dec",
        {"test": 135},
        "Cheng et al., ICIMCS 2014: https://github.com/HzFu/DES_code",
        r"rgbd_data_\d+",
    ),
    "sip": Benchmark(
        "SIP",
        r"sip",
        {"test": 929},
        "Fan et al., 2019: https://github.com/DengPingFan/D3NetBenchmark",
    ),
    "ssd": Benchmark(
        "SSD",
        r"ssd(?:100)?",
        {"test": 80},
        "Li and Zhu, ICCVW 2017; there is a copy at https://github.com/DengPingFan/D3NetBenchmark",
    ),
    "redweb_s": Benchmark(
        "ReDWeb-S",
        r"redweb(?:.?s)?",
        {"train": 2179, "test": 1000},
        "Liu et al., 2020: https://github.com/nnizhang/SMAC",
    ),
}
PAPER_TRAINING = ("nju2k", "nlpr", "dut_rgbd")
_EVERYDAY_WORDS = {"stereo", "des", "dec", "ssd", "sip", "dut"}  # They count only as a whole name.


def benchmark_called(name: str) -> str | None:
    """Returns the benchmark whose name is all of `name`, but for a word such as `test`."""
    core = re.sub(r"dataset$", "", core_of(name))
    return next(
        (key for key, known in BENCHMARKS.items() if re.fullmatch(known.folder, core)), None
    )


def benchmark_in(*names: str) -> str | None:
    """Returns the benchmark that the last of these folder or file names to name one names."""
    for name in reversed(names):
        if called := benchmark_called(name):
            return called
        found = [
            key
            for key, known in BENCHMARKS.items()
            for word in re.findall(rf"(?<![a-z0-9])({known.folder})(?![a-z0-9])", fold(name))
            if word not in _EVERYDAY_WORDS
        ]
        if found:
            return found[0] if len(set(found)) == 1 else None  # Two names: a merged folder.
    return None


@dataclasses.dataclass(frozen=True)
class Variant:
    """Whether some stems are a benchmark's usual split, and why we say so."""

    benchmark: str | None
    split: str | None
    usual: bool
    description: str


def identify(stems: Collection[str], benchmark: str | None, split: str | None) -> Variant:
    """Recognises a usual split by its stems where they are known, else by name and count."""
    fingerprint = fingerprint_names(map(fold, stems))
    for key, known in BENCHMARKS.items():
        for part, expected in known.fingerprints.items():
            if fingerprint == expected:
                return Variant(key, part, True, f"the usual {known.title} {part} split")
    if benchmark is None:
        return Variant(None, split, False, "not a known benchmark split")
    known = BENCHMARKS[benchmark]
    part = split or "test"
    if known.counts.get(part) != len(stems):
        usual = " and ".join(f"{count} {name}" for name, count in known.counts.items())
        return Variant(benchmark, split, False, f"non-standard: {known.title} has {usual} images")
    if part in known.fingerprints:
        return Variant(
            benchmark, part, False, f"non-standard: not {known.title}'s usual {part} stems"
        )
    return Variant(
        benchmark, part, True, f"the usual {known.title} {part} split, going by its count"
    )
