"""Pictures of methods side by side."""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import UInt8

from rgbd_jax.errors import InputError
from rgbd_jax.evaluation.scoring import Comparison, method_names
from rgbd_jax.evaluation.sets import ScoredScene
from rgbd_jax.images.pixels import resize
from rgbd_jax.report.sheets import scene_pictures, sheet
from rgbd_jax.report.tables import title_of

log = logging.getLogger(__name__)

ROWS_PER_SET = 8

Choice = tuple[Comparison, int, str]  # A scene of a set, and a remark on it.


def comparison_grid(comparisons: Sequence[Comparison]) -> UInt8[np.ndarray, "h w 3"]:
    """Shows scenes spread evenly through each set, whatever their scores."""

    def choices() -> Iterator[Choice]:
        for comparison in comparisons:
            count = len(comparison.masks.scenes)
            for index in np.linspace(0, count - 1, min(count, ROWS_PER_SET)).round():
                yield comparison, int(index), ""

    return _grid(comparisons, list(choices()))


def worst_cases(comparisons: Sequence[Comparison]) -> UInt8[np.ndarray, "h w 3"]:
    """Shows the scenes of each set with the lowest S, taking each method's worst in turn."""

    def choices() -> Iterator[Choice]:
        for comparison in comparisons:
            columns = {m: r.summary.per_image["s_measure"] for m, r in comparison.results.items()}
            orders = [
                np.argsort(column, kind="stable")[:ROWS_PER_SET] for column in columns.values()
            ]
            remarks: dict[int, str] = {}
            for indices in zip(*orders, strict=True):
                for method, index in zip(columns, indices, strict=True):
                    remarks.setdefault(int(index), f", S {columns[method][index]:.3f} for {method}")
            for index in list(remarks)[: max(ROWS_PER_SET, len(columns))]:
                yield comparison, index, remarks[index]

    return _grid(comparisons, list(choices()))


def _grid(
    comparisons: Sequence[Comparison], choices: Sequence[Choice]
) -> UInt8[np.ndarray, "h w 3"]:
    methods = method_names(comparisons)
    first = 0 if any(c.masks.scenes[index].frame for c, index, _ in choices) else 2

    def rows() -> Iterator[tuple[str, list[np.ndarray | None]]]:
        for comparison, index, remark in choices:
            scene, results = comparison.masks.scenes[index], comparison.results
            inputs = _inputs(scene)
            shape = np.asarray(inputs[2]).shape
            maps = [
                resize(results[m].maps(scene), shape) if m in results else None for m in methods
            ]
            yield f"{title_of(comparison)}: {scene.name}{remark}", [*inputs[first:], *maps]

    return sheet([*["photo", "depth", "mask"][first:], *methods], rows())


def _inputs(scene: ScoredScene) -> list[np.ndarray | None]:
    try:
        if scene.frame:
            return scene_pictures(scene.frame(), scene.near)
    except InputError as error:  # Saved maps are scored without reading these.
        log.warning(f"The pictures show only the mask of '{scene.name}': {error}")
    return [None, None, scene.mask()]
