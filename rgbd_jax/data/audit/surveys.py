"""One pass over a split's files, before anything long starts, that finds all that is wrong."""

import dataclasses
import hashlib
import itertools
import logging
from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float32

from rgbd_jax._util.parallel import map_readable, progress
from rgbd_jax.data.audit import polarity
from rgbd_jax.data.discovery.names import Role, bare_stem
from rgbd_jax.data.samples import Sample, Split
from rgbd_jax.errors import refuse, worded
from rgbd_jax.images.copies import has_copy, signature
from rgbd_jax.images.holes import Near, find_holes

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Facts:
    """What reading one sample showed."""

    sample: Sample
    digest: bytes
    signature: Float32[np.ndarray, " 1024"]
    shapes: dict[str, tuple[int, ...]]
    encodings: dict[str, str]
    vote: int
    hole_share: float | None
    mask_share: float | None


@dataclasses.dataclass(frozen=True)
class Survey:
    """A split whose files have all been read.

    Attributes:
        split: With the readable samples alone, each with its polarity, and all the problems.
        facts: One for each of those samples.
    """

    split: Split
    facts: Sequence[Facts]
    polarities: Sequence[polarity.Polarity]

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of the stems and pixels, which moving or zipping the files leaves alone."""
        return hashlib.sha256(b"".join(facts.digest for facts in self.facts)).hexdigest()

    def lacks(self, roles: Iterable[Role], *, needs_polarity: bool) -> list[str]:
        """Returns all that keeps the split from a job that needs these roles."""
        split = self.split
        problems = list(split.problems)
        if not split.samples and not problems:
            problems.append(f"{split.name} has no scenes. Add some, or remove its list.")
        problems += [
            f"{split.name} has no {role} files. Put them in a folder named "
            f"{'GT' if role == 'mask' else role} beside RGB."
            for role in roles
            if role not in split.roles
        ]
        return problems + [
            f"{source}. Pass --near dark or --near bright; if it merges downloads that differ, "
            "give each a folder of its own."
            for source in self.polarities
            if needs_polarity
            and "mask" in split.roles
            and not split.samples[source.indices[0]].near
        ]

    def overlap(self, signatures: Float32[np.ndarray, "n 1024"]) -> list[str]:
        """Returns the names of the photos that have a copy among some signatures."""
        copied = has_copy(np.array([facts.signature for facts in self.facts]), signatures)
        return [sample.name for sample in itertools.compress(self.split.samples, copied)]


def fingerprint_all(surveys: Iterable[Survey]) -> str:
    """Returns a SHA-256 of the stems, the pixels and the polarity that each scene was given."""
    digest = hashlib.sha256()
    for found in surveys:
        digest.update(f"{found.fingerprint}{[s.near for s in found.split.samples]}".encode())
    return digest.hexdigest()


def _inspect(sample: Sample) -> Facts:
    frame = sample.read()
    depth, mask = frame.depth, frame.mask
    parts = {
        r: p for r, p in (("photo", frame.rgb), ("depth", depth), ("mask", mask)) if p is not None
    }
    digest = hashlib.sha256(bare_stem(sample.name, "photo").encode(errors="surrogateescape"))
    holes = None if depth is None else find_holes(depth)
    for role, part in parts.items():
        values = (
            np.where(holes, 0, part).astype(np.float32)
            if role == "depth" and holes is not None
            else part
        )
        digest.update(np.ascontiguousarray(values).data)
    return Facts(
        sample,
        digest.digest(),
        signature(frame.rgb),
        {role: part.shape[:2] for role, part in parts.items()},
        frame.encodings,
        0 if depth is None or mask is None else polarity.vote(depth, mask),
        None if holes is None else np.count_nonzero(holes) / holes.size,
        None if mask is None else np.count_nonzero(mask) / mask.size,
    )


def survey(split: Split, near: Near | None = None) -> Survey:
    """Reads every file, and gives each sample a polarity: `near`, its own, or its source's."""
    problems = list(split.problems)
    pending = progress(split.samples, f"Checking {split.name}")
    facts = list(map_readable(_inspect, pending, problems, pixels=Sample.pixels))
    samples = [item.sample for item in facts]
    polarities = []
    if "depth" in split.roles:
        encodings = [item.encodings.get("depth", "") for item in facts]
        votes = [item.vote for item in facts]
        polarities = polarity.measure(samples, votes, encodings, usual=split.variant().usual)
    for source in polarities:
        for index in source.indices:
            sample = samples[index]
            used = near or sample.stored_near or source.near
            samples[index] = dataclasses.replace(sample, near=used)
    return Survey(dataclasses.replace(split, samples=samples, problems=problems), facts, polarities)


def check(
    splits: Iterable[Split], near: Near | None, *, roles: Sequence[Role], needs_polarity: bool
) -> list[Survey]:
    """Surveys splits and says what they hold, or raises one InputError for all their problems."""
    surveys = [survey(split, near) for split in splits]
    refuse(
        problem
        for found in surveys
        for problem in found.lacks(roles, needs_polarity=needs_polarity)
    )
    for found in surveys:
        _announce(found, near)
    return surveys


def _announce(found: Survey, near: Near | None) -> None:
    split = found.split
    log.info(f"  {split.name}: {len(split.samples)} scenes, {split.variant().description}")
    known = {facts.sample.stored_near for facts in found.facts}
    if not near and len(known) == 1 and None not in known:
        log.info(f"    near is {known.pop()}, as stored with the scenes")
        return
    for source in found.polarities:
        used = split.samples[source.indices[0]].near
        if near and source.near not in (near, None):
            log.warning(worded(f"--near {near} is applied, but the masks say otherwise. {source}"))
        elif used != source.near:
            log.info(f"    {source.source}: near is {used}, as given")
        else:
            log.info(f"    {source}")
