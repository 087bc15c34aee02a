"""Scoring several methods on one set, reading each mask once."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jaxtyping import Shaped

from rgbd_jax._util.parallel import map_readable, progress
from rgbd_jax.data.benchmarks import Variant
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.evaluation.mask_facts import MaskFacts, is_the_mask
from rgbd_jax.evaluation.sets import MaskSet, ScoredScene
from rgbd_jax.metrics.image import ImageScores, measure
from rgbd_jax.metrics.statistics import confidence_intervals
from rgbd_jax.metrics.summary import Summary, Tally
from rgbd_jax.metrics.truth import Truth
from rgbd_jax.weights.training_data import TrainingData

Maps = Callable[[ScoredScene], Shaped[np.ndarray, "h w"]]


@dataclasses.dataclass(frozen=True)
class Result:
    """One method on one set.

    Attributes:
        maps: Reads or computes its map of a scene.
        same_as_masks: The scenes with an object whose map is the mask itself.
        overlap: The scenes whose photos it was trained on, or None if that cannot be known.
    """

    summary: Summary
    maps: Maps
    same_as_masks: Sequence[str] = ()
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
        mask_facts: One for each of them.
        left_out: The set's other scenes, for which some method had no map.
        absent: The methods that had no maps at all for this set.
        training: For each set of weights, what it was trained on, or None if nothing says.
    """

    masks: MaskSet
    results: Mapping[str, Result]
    mask_facts: Sequence[MaskFacts]
    left_out: Sequence[str] = ()
    absent: Sequence[str] = ()
    training: Mapping[str, TrainingData | None] = dataclasses.field(default_factory=dict)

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

    def score_scene(scene: ScoredScene) -> tuple[MaskFacts, list[tuple[ImageScores, bool]]]:
        truth, scores, problems = Truth(scene.mask()), [], []
        for method, maps in methods.items():
            try:
                saliency = maps(scene)
                if saliency.shape != truth.mask.shape == saliency.shape[::-1]:
                    raise InputError(
                        f"{method}'s map of '{scene.name}' in {masks.name} is turned by 90 degrees "
                        "from its mask. Rotate one to match the other."
                    )
                image = measure(saliency, truth, weighted_f=weighted_f)
                scores.append((image, truth.area > 0 and is_the_mask(saliency, image, scene)))
            except InputError as error:
                problems += error.problems
        refuse(problems)
        return MaskFacts.of(scene, truth), scores

    tallies = {method: Tally() for method in methods}
    same: dict[str, list[str]] = {method: [] for method in methods}
    mask_facts = []
    problems: list[str] = []
    for facts, scores in map_readable(
        score_scene,
        progress(masks.scenes, f"Scoring {masks.name}"),
        problems,
        pixels=ScoredScene.pixels,
    ):
        mask_facts.append(facts)
        for method, (image, is_same) in zip(methods, scores, strict=True):
            tallies[method].add(image)
            if is_same:
                same[method].append(facts.name)
    refuse(problems)
    results = {name: Result(tallies[name].close(), methods[name], same[name]) for name in methods}
    return Comparison(masks, results, mask_facts)
