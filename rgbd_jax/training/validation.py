"""Scoring held-out scenes during training, and keeping the weights that do best on them."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from rgbd_jax._util.parallel import thread_map
from rgbd_jax._util.runs import Run
from rgbd_jax.data.audit.surveys import Survey, signatures_of
from rgbd_jax.data.samples import Sample
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.images.copies import group_copies
from rgbd_jax.metrics.image import measure
from rgbd_jax.models.base import Batch, as_prediction
from rgbd_jax.models.depth_sources import Prepare
from rgbd_jax.training.plan import Plan, Span
from rgbd_jax.training.step import part_of
from rgbd_jax.weights.files import Variables, read_header, write_weights

ROUNDS_PER_STAGE = 10
SCORES = ("s_measure", "mae")


def hold_out(surveys: Sequence[Survey], share: float) -> tuple[list[Survey], list[Survey]]:
    """Returns the scenes to train on and about `share` of them to validate on.

    Copies of a photo stay together. The draw ignores the seed, so that runs can be compared.
    """
    signatures = signatures_of(surveys)
    leaders = np.arange(len(signatures))
    for group in group_copies(signatures):
        leaders[group] = group[0]
    held, wanted = np.zeros(len(leaders), bool), max(round(share * len(leaders)), 1)
    for leader in np.random.default_rng(0).permutation(np.unique(leaders)):
        if (more := held | (leaders == leader)).sum() <= wanted:
            held = more
    if held.all() or not held.any():
        raise InputError(
            f"--val {share} cannot divide these {len(held)} scenes, since copies of a photo stay "
            "together. Give --val a folder."
        )
    parts: dict[bool, list[Survey]] = {False: [], True: []}
    ends = np.cumsum([len(found.facts) for found in surveys])
    for found, flags in zip(surveys, np.split(held, ends[:-1]), strict=True):
        for wanted_flag, name in ((False, found.split.name), (True, f"{found.split.name} (val)")):
            if indices := np.flatnonzero(flags == wanted_flag).tolist():
                parts[wanted_flag].append(found.subset(indices, name))
    return parts[False], parts[True]


def check_apart(
    validated_on: Sequence[Survey],
    trained_on: Sequence[Survey],
    tested_on: Sequence[Survey],
    *,
    choosing: bool,
) -> None:
    """Raises InputError if validation would use training scenes, or choose by test scenes."""
    trained = signatures_of(trained_on)
    tests = [found for found in tested_on if found.split.part != "val"]
    for found in validated_on:
        name = found.split.name
        if found.is_largely_among(trained):
            raise InputError(f"--val gives {name}, whose photos are trained on. Give other scenes.")
        own = signatures_of([found])
        is_test = found.split.part == "test" or any(
            test.is_largely_among(own) or found.is_largely_among(signatures_of([test]))
            for test in tests
        )
        refuse(
            [
                f"--keep-best would choose weights by {name}, which is test data. Give --val other "
                "scenes, or a share of the training scenes such as 0.1."
            ]
            * (choosing and is_test)
        )


@dataclasses.dataclass
class Validation:
    """Scores the net of the current stage on some samples, at the size of their masks."""

    plan: Plan
    samples: Sequence[Sample]
    prepare: Prepare
    run: Run

    def __post_init__(self) -> None:
        self._forward = jax.jit(self._logits, static_argnums=0)
        self._spans: dict[int, Span] = {}

    @staticmethod
    def is_due(span: Span, step: int) -> bool:
        """Tells whether the scenes are scored after this step. They are after a stage's last."""
        return (span.stop - step) % math.ceil((span.stop - span.start) / ROUNDS_PER_STAGE) == 0

    def score(self, span: Span, variables: Variables) -> dict[str, float]:
        """Returns the mean of each of SCORES, under the names that the logs use."""
        self._spans[span.start] = span
        scores = list(thread_map(functools.partial(self._one, span, variables), self.samples))
        return {f"val_{name}": float(np.mean([row[name] for row in scores])) for name in SCORES}

    def keep_if_best(self, step: int, scores: dict[str, float], variables: Variables) -> None:
        """Writes the variables as the run's best, unless earlier ones scored as high."""
        score, best = scores["val_s_measure"], self.run.best
        if not best.exists() or score > read_header(best)["validation"]["s_measure"]:
            spec = dataclasses.replace(
                self.plan.spec, validation={"step": step, "s_measure": score}
            )
            write_weights(best, jax.device_get(variables), dataclasses.asdict(spec))

    def _one(self, span: Span, variables: Variables, sample: Sample) -> dict[str, float]:
        frame, model = sample.read(), self.plan.model
        example = model.depth.fill_in(self.prepare(frame, sample.near))
        batch = {name: part[None] for name, part in example.items() if name != "mask"}
        logits = np.nan_to_num(np.asarray(self._forward(span.start, variables, batch))[0, ..., 0])
        saliency = model.refiner.saliency([logits], frame)
        return measure(saliency, np.asarray(frame.mask), weighted_f=False).values

    def _logits(self, start: int, variables: Variables, batch: Batch) -> Any:
        span = self._spans[start]
        inputs = span.inputs(batch, self.plan.precision)
        out = self.plan.model.apply(span.stage.net, part_of(variables, span.stage.part), *inputs)
        return as_prediction(out).logits.astype(np.float32)
