"""Scoring several methods on one set, reading each mask once."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Shaped

from rgbd_jax.data.benchmarks import Variant
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.evaluation.sets import MaskSet, Scene
from rgbd_jax.metrics.image import ImageScores, measure
from rgbd_jax.metrics.statistics import confidence_intervals
from rgbd_jax.metrics.summary import Summary, Tally
from rgbd_jax.metrics.truth import Truth
from rgbd_jax.parallel import map_readable, progress

Maps = Callable[[Scene], Shaped[np.ndarray, "h w"]]


@dataclasses.dataclass(frozen=True)
class Result:
    """One method on one set.

    Attributes:
        maps: Reads or computes its map of a scene.
        overlap: The scenes whose photos it was trained on, or None if that cannot be known.
    """

    summary: Summary
    maps: Maps
    overlap: Sequence[str] | None = None

    @functools.cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The 95% bootstrap interval of each score."""
        return confidence_intervals(self.summary.per_image)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Methods that were scored on the same scenes.

    Attributes:
        masks: Those scenes.
        left_out: The set's other scenes, for which some method had no map.
        absent: The methods that had no maps at all for this set.
    """

    masks: MaskSet
    results: Mapping[str, Result]
    left_out: Sequence[str] = ()
    absent: Sequence[str] = ()

    @functools.cached_property
    def variant(self) -> Variant:
        """Whether the scenes that were scored are a benchmark's usual split."""
        return self.masks.variant()


def method_names(comparisons: Sequence[Comparison]) -> list[str]:
    """Returns the methods that were scored on any set, in order."""
    return list(dict.fromkeys(name for comparison in comparisons for name in comparison.results))


def score_methods(
    masks: MaskSet, methods: Mapping[str, Maps], *, weighted_f: bool = True
) -> Comparison:
    """Scores every method on every scene, or raises one InputError for all unreadable files."""

    def score_scene(scene: Scene) -> list[ImageScores]:
        truth, scores, problems = Truth(scene.mask()), [], []
        for method, maps in methods.items():
            try:
                saliency = maps(scene)
                if saliency.shape != truth.mask.shape == saliency.shape[::-1]:
                    raise InputError(
                        f"{method}'s map of '{scene.name}' in {masks.name} is turned by 90 degrees "
                        "from its mask. Rotate one to match the other."
                    )
                scores.append(measure(saliency, truth, weighted_f=weighted_f))
            except InputError as error:
                problems += error.problems
        refuse(problems)
        return scores

    tallies = {method: Tally() for method in methods}
    problems: list[str] = []
    for scores in map_readable(
        score_scene, progress(masks.scenes, f"Scoring {masks.name}"), problems
    ):
        for tally, image in zip(tallies.values(), scores, strict=True):
            tally.add(image)
    refuse(problems)
    return Comparison(
        masks, {name: Result(tallies[name].close(), methods[name]) for name in methods}
    )
