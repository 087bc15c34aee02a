"""Reading every file of a split once, so that its problems are found before a long job starts."""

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
    """The facts that a survey records about one sample."""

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
    """The result of reading every file of a split.

    Attributes:
        split: The split with only its readable samples, each with its polarity. Its `problems` also
            name the files that could not be read.
        facts: The sizes, encodings and hashes of each readable sample.
        polarities: The vote on polarity of each source of depth in the split.
    """

    split: Split
    facts: Sequence[Facts]
    polarities: Sequence[polarity.Polarity]

    @property
    def fingerprint(self) -> str:
        """A SHA-256 of the stems and pixels. Moving or zipping the files does not change it."""
        return hashlib.sha256(b"".join(facts.digest for facts in self.facts)).hexdigest()

    def lacks(self, roles: Iterable[Role], *, needs_polarity: bool) -> list[str]:
        """Lists the problems that would keep a job from using the split.

        Args:
            roles: Which of `photo`, `depth` and `mask` the job needs.
            needs_polarity: Whether the job must know which way the depth runs.

        Returns:
            A message for each problem. The list is empty if the split can be used.
        """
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
        """Finds the split's photos that have a copy among some other photos.

        Args:
            signatures: The other photos' signatures, from `rgbd_jax.images.copies.signature`.

        Returns:
            The names of the samples that have a copy.
        """
        copied = has_copy(np.array([facts.signature for facts in self.facts]), signatures)
        return [sample.name for sample in itertools.compress(self.split.samples, copied)]

    def is_largely_among(self, signatures: Float32[np.ndarray, "n 1024"]) -> bool:
        """Tells whether over a fifth of the photos are. A few copies across splits are usual."""
        return 5 * len(self.overlap(signatures)) > len(self.facts)

    def subset(self, indices: Sequence[int], name: str) -> "Survey":
        """Returns the survey of some of the samples. They keep their polarity."""
        places = {index: place for place, index in enumerate(indices)}
        samples = [self.split.samples[index] for index in indices]
        polarities = (
            dataclasses.replace(p, indices=[places[i] for i in p.indices if i in places])
            for p in self.polarities
        )
        return Survey(
            dataclasses.replace(self.split, name=name, samples=samples),
            [self.facts[index] for index in indices],
            [source for source in polarities if source.indices],
        )


def signatures_of(surveys: Iterable[Survey]) -> Float32[np.ndarray, "n 1024"]:
    """Returns the signature of every photo."""
    return np.array([facts.signature for found in surveys for facts in found.facts])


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
    """Reads every file of a split, records its problems and measures its polarity.

    Args:
        split: A split from `open_splits`.
        near: The polarity to give every sample. By default a sample keeps its stored polarity, or
            else takes the one that its source votes for.

    Returns:
        What was found. A file that cannot be read is listed as a problem, and raises no error.
    """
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
    """Surveys splits and logs what they hold, or raises one InputError for all their problems."""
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
