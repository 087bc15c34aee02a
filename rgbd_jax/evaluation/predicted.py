"""Scoring trained weights directly, with the result that their saved maps would get."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from rgbd_jax.data.audit.surveys import Survey
from rgbd_jax.data.discovery.names import generator_for
from rgbd_jax.errors import InputError
from rgbd_jax.evaluation import degradations
from rgbd_jax.evaluation.scoring import Comparison, Maps, score_methods
from rgbd_jax.evaluation.sets import MaskSet, ScoredScene
from rgbd_jax.images.depth import normalise_depth
from rgbd_jax.images.frames import Frame
from rgbd_jax.images.hashes import has_copy
from rgbd_jax.predict.predictor import Predictor
from rgbd_jax.weights.origins import training_data_of
from rgbd_jax.weights.training_data import TrainingData


def score_predictors(
    predictors: Mapping[str, Predictor],
    surveys: Sequence[Survey],
    *,
    degraded: bool = False,
    weighted_f: bool = True,
) -> list[Comparison]:
    """Scores predictors by name. `degraded` adds a row for each spoiled input."""
    training = {name: training_data_of(each.path) for name, each in predictors.items()}
    conditions = [*degradations.DEPTH, *degradations.COLOUR] if degraded else []
    comparisons = []
    for survey in surveys:
        masks = MaskSet.of(survey.split)
        methods: dict[str, Maps] = {}
        overlaps: dict[str, list[str] | None] = {}
        for name, predictor in predictors.items():
            for scene in {scene.near: scene for scene in masks.scenes}.values():
                predictor.check(has_depth="depth" in survey.split.roles, near=scene.near)
            rows = {name: _plain(predictor)}
            rows |= {f"{name}, {c}": _spoiled(predictor, c, masks.scenes) for c in conditions}
            methods |= rows
            overlaps |= dict.fromkeys(rows, _overlap(training[name], survey))
        comparison = score_methods(masks, methods, weighted_f=weighted_f)
        results = {
            name: dataclasses.replace(result, overlap=overlaps[name])
            for name, result in comparison.results.items()
        }
        comparisons.append(dataclasses.replace(comparison, results=results, training=training))
    return comparisons


def _frame(scene: ScoredScene) -> Frame:
    assert scene.frame is not None
    return scene.frame()


def _plain(predictor: Predictor) -> Maps:
    return lambda scene: predictor.detect_in(_frame(scene), scene.near).saliency


def _spoiled(predictor: Predictor, condition: str, scenes: Sequence[ScoredScene]) -> Maps:
    # Half the set away, because neighbours are often shots of one scene.
    partners = {id(scene): scenes[i - len(scenes) // 2] for i, scene in enumerate(scenes)}

    def depth_of(scene: ScoredScene, frame: Frame | None = None) -> np.ndarray:
        if (depth := (frame or _frame(scene)).depth) is None:
            raise InputError(
                "--degraded spoils depth, and this set has none. Leave the option out."
            )
        return normalise_depth(depth, scene.near)

    def maps(scene: ScoredScene) -> np.ndarray:
        frame, rng = _frame(scene), generator_for(scene.name)
        if condition in degradations.COLOUR:
            return predictor(
                degradations.COLOUR[condition](frame.rgb, rng), frame.depth, scene.near
            )
        depth = degradations.DEPTH[condition](
            depth_of(scene, frame), lambda: depth_of(partners[id(scene)]), rng
        )
        return predictor(frame.rgb, depth + 1, "bright")  # Off 0, which would be a hole.

    return maps


def _overlap(training: TrainingData | None, survey: Survey) -> list[str] | None:
    """Returns the scenes that are in the training data, or None if that is not known."""
    if training is None:
        return None
    found = has_copy(np.array([facts.signature for facts in survey.facts]), training.hashes)
    return [facts.sample.name for facts in itertools.compress(survey.facts, found)]
