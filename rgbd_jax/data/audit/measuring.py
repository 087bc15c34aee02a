"""Measuring the polarity of samples lazily, when a program first reads `sample.near`."""

import dataclasses
import functools
import logging
import threading

from rgbd_jax.data.audit.surveys import survey
from rgbd_jax.data.samples import Split
from rgbd_jax.images.depth import Near

log = logging.getLogger(__name__)

_LOCK = threading.Lock()  # Not one for each split, so that samples can go to other processes.


def with_measured_near(split: Split) -> Split:
    """Returns a copy of the split whose samples measure their `near` when it is first used."""
    if "depth" not in split.roles:
        return split
    measurement = _Measurement(split)
    samples = [
        dataclasses.replace(s, near=s.stored_near or functools.partial(measurement.near, s.files))
        for s in split.samples
    ]
    return dataclasses.replace(split, samples=samples)


@dataclasses.dataclass
class _Measurement:
    split: Split

    def near(self, files: tuple[str, ...]) -> Near | None:
        with _LOCK:
            return self._outcomes.get(files)

    @functools.cached_property
    def _outcomes(self) -> dict[tuple[str, ...], Near | None]:
        if "mask" not in self.split.roles:
            _warn(f"{self.split.name} has no masks to measure near by")
            return {}
        found = survey(self.split)
        outcomes: dict[tuple[str, ...], Near | None] = {}
        for source in found.polarities:
            if len(source.indices) == 1:
                _warn(f"{source.source} has one scene, which is never turned by its own mask")
                continue
            if source.near is None:
                _warn(str(source))
            outcomes |= {found.split.samples[i].files: source.near for i in source.indices}
        return outcomes


def _warn(cause: str) -> None:
    log.warning(
        f"{cause}. `sample.near` is None there, which leaves depth running as in its file: give "
        "normalise_depth 'dark' or 'bright' yourself."
    )
