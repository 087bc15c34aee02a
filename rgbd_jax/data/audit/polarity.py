"""Measuring which way a source's depth runs, from the fact that salient objects are nearer."""

import collections
import dataclasses
import math
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Bool, Shaped

from rgbd_jax.data.discovery.names import name_pattern
from rgbd_jax.data.samples import Sample
from rgbd_jax.images.depth import Near, normalise_depth
from rgbd_jax.images.pixels import resize

AGREEMENT = 0.75  # The share of a source's votes that settles it.
USUAL_AGREEMENT = 0.6  # A benchmark's usual split is one download, however noisy its depth.
SMALLEST_SOURCE = 3  # Fewer files with one name pattern would amount to flipping single images.
_SIDE = 64


@dataclasses.dataclass(frozen=True)
class Polarity:
    """The polarity vote of one source: how many objects are brighter or darker than their rims."""

    source: str
    indices: Sequence[int]
    bright: int
    dark: int
    agreement: float

    @property
    def near(self) -> Near | None:
        """The polarity that the vote settles on, or None if too few scenes agree."""
        votes = self.bright + self.dark
        if not votes or max(self.bright, self.dark) < self.agreement * votes:
            return None
        return "bright" if self.bright > self.dark else "dark"

    def __str__(self) -> str:
        tally = f"objects are brighter in {self.bright} scenes and darker in {self.dark}"
        return f"{self.source}: near is {self.near or 'unclear'} ({tally})"


def vote(raw: Shaped[np.ndarray, "_ _"], mask: Bool[np.ndarray, "_ _"]) -> int:
    """Returns 1 if the object's depth values are above its surroundings', -1 if below, else 0.

    The object is compared with a ring around it and not with the whole background, because a floor
    is often nearer than what stands on it.
    """
    stride = max(min(raw.shape) // (2 * _SIDE), 1)
    depth = resize(normalise_depth(raw[::stride, ::stride]), (_SIDE, _SIDE))
    inside = resize(mask, (_SIDE, _SIDE))
    around = cv2.dilate(inside.astype(np.uint8), np.ones((13, 13), np.uint8)).astype(bool) & ~inside
    if not around.any():
        return 0
    step = depth[inside].mean() - depth[around].mean()
    return int(np.sign(step)) if abs(step) > 0.01 else 0


def measure(
    samples: Sequence[Sample],
    votes: Sequence[int],
    encodings: Sequence[str],
    *,
    usual: bool = False,
) -> list[Polarity]:
    """Returns the polarity of each folder or, where those disagree, of each kind of file in it.

    A kind is a name pattern together with the encoding of the depth file. `usual` says that the
    samples are a benchmark's usual split.
    """

    def tally(source: str, indices: list[int]) -> Polarity:
        cast = [votes[index] for index in indices]
        return Polarity(
            source, indices, cast.count(1), cast.count(-1), USUAL_AGREEMENT if usual else AGREEMENT
        )

    folders: dict[str, dict[str, list[int]]] = collections.defaultdict(dict)
    for index, sample in enumerate(samples):
        kind = f"{name_pattern(sample.name)} {encodings[index]}".strip()
        folders[sample.source].setdefault(kind, []).append(index)
    found = []
    for folder, patterns in folders.items():
        large = {p: indices for p, indices in patterns.items() if len(indices) >= SMALLEST_SOURCE}
        parts = [tally(f"{folder}, names like {p}", indices) for p, indices in large.items()]
        rest = [index for p, indices in patterns.items() if p not in large for index in indices]
        if rest:
            others = tally(f"{folder}, other names", rest)
            few = len(rest) < SMALLEST_SOURCE  # They go with their folder, or stay unclear.
            parts.append(dataclasses.replace(others, agreement=math.inf) if few else others)
        whole = tally(folder, sorted(index for part in parts for index in part.indices))
        found += parts if any(_dissents(part, whole) for part in parts) else [whole]
    return found


def _dissents(part: Polarity, whole: Polarity) -> bool:
    """Tells whether enough of a part's scenes vote against their folder to set the part apart."""
    against = {"bright": part.dark, "dark": part.bright, None: max(part.bright, part.dark)}
    settled = part.near is not None or whole.near is not None
    return settled and part.near != whole.near and against[whole.near] >= SMALLEST_SOURCE
