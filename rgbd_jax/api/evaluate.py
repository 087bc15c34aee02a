"""`rgbd_jax.evaluate`. Saved maps are scored without importing JAX."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rgbd_jax._util.storage import write_json
from rgbd_jax.api.arguments import PathLike, Paths, as_path, as_paths
from rgbd_jax.data.discovery.names import name_paths, with_distinct_names
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.evaluation.methods import find_methods
from rgbd_jax.evaluation.saved import score_saved
from rgbd_jax.evaluation.sets import open_mask_sets
from rgbd_jax.images.depth import Near, as_near
from rgbd_jax.images.frames import Untagged
from rgbd_jax.metrics.image import SCORES
from rgbd_jax.report.results import Extras, as_json
from rgbd_jax.report.tables import terminal_tables
from rgbd_jax.report.targets import check_json_file, check_report_folder

if TYPE_CHECKING:
    from rgbd_jax.models.registry import ModelLike
    from rgbd_jax.predict.predictor import Predictor

log = logging.getLogger(__name__)


def evaluate(
    weights: Paths = None,
    data: Paths = None,
    *,
    model: "ModelLike | Sequence[ModelLike] | None" = None,
    pred: Paths = None,
    gt: Paths = None,
    json: PathLike | None = None,
    out: PathLike | None = None,
    columns: Sequence[str] | None = None,
    compare: tuple[str, str] | None = None,
    common: bool = False,
    published: bool = False,
    degraded: bool = False,
    weighted_f: bool = True,
    backbone: PathLike | None = None,
    near: Near | None = None,
    untagged: Untagged | None = None,
) -> dict[str, Any]:
    """Scores trained `weights` on `data`, or the saved maps in `pred` against the masks in `gt`.

    Args:
        weights: Runs' folders, weights files, or `shipped`.
        data: Folders, zip archives or built datasets. Of one with splits, the test split is taken.
        model: The models of any weights that are neither built in nor installed, as for `load`.
        pred: Folders of maps, of sets of maps, or of methods: `METHOD/SET/STEM.png`.
        gt: Folders of masks, of sets of masks, or whole datasets.
        json: A file for the results. It replaces only earlier results.
        out: A folder for JSON, CSV, Markdown, LaTeX, curves and picture grids.
        columns: The scores that tables show. By default they show all.
        compare: Two methods for a paired test. If there are just two, it is always made.
        common: Whether to score only the images that every method has a map for.
        published: Whether to quote the two papers' rows, on usual splits.
        degraded: Whether to score the weights with spoiled depth and spoiled colour as well.
        weighted_f: Whether to include the weighted F-measure, which is the slowest score.
        backbone: A local copy of a backbone that the weights leave out.
        near: Which way the files' depth runs. By default it is measured from the masks.
        untagged: How depth and masks line up with photos that have an EXIF orientation.

    Returns:
        What the JSON file holds. Under `results` is a dict for each method and set, with `method`,
        `set`, `count` and each score, such as `s_measure`. If there is only one, its keys are at
        the top level too.
    """
    unknown = [name for name in columns or () if name not in SCORES]
    refuse(f"There is no score '{name}'. Choose from {', '.join(SCORES)}." for name in unknown)
    sources, near = list(dict.fromkeys(as_paths(gt) + as_paths(data))), as_near(near)
    if bool(pred) == bool(weights) or not sources or (pred and (degraded or model or backbone)):
        raise InputError(
            "Give either --pred with --gt, or --weights with --data. --degraded, --model and "
            "--backbone go with the second."
        )
    report = as_path(out) if out else None
    record = check_json_file(as_path(json), report) if json else None
    if report:
        check_report_folder(report)
    if pred:
        sets = with_distinct_names([s for p in sources for s in open_mask_sets(p, near, untagged)])
        methods = find_methods(as_paths(pred), sets, sources)
        comparisons = score_saved(methods, sets, common=common, weighted_f=weighted_f)
    else:
        from rgbd_jax.data.audit.surveys import check
        from rgbd_jax.data.sources import scoring_splits
        from rgbd_jax.evaluation.predicted import score_predictors

        splits = with_distinct_names(scoring_splits(map(str, sources), untagged))
        predictors = _load_all(as_paths(weights), model, backbone and as_path(backbone))
        surveys = check(splits, near, roles=("mask",), needs_polarity=False)
        comparisons = score_predictors(
            predictors, surveys, degraded=degraded, weighted_f=weighted_f
        )

    extras = Extras(published, compare, columns)
    extras.check(comparisons)
    log.info(terminal_tables(comparisons, extras))
    results = as_json(comparisons, extras)
    if record:
        write_json(record, results)
    if report:
        from rgbd_jax.report.bundle import write_report

        write_report(comparisons, extras, report)
    return results


def _load_all(paths: list[Path], given: Any, backbone: Any) -> "dict[str, Predictor]":
    """Gives each set of weights the model of its name, or the only model if it needs one."""
    from rgbd_jax.models.registry import choose
    from rgbd_jax.predict.predictor import load
    from rgbd_jax.predict.trained import stored_spec

    models = list(given) if isinstance(given, list | tuple) else [given] * (given is not None)
    names = [choose(model).name for model in models]
    predictors, unused = {}, set(range(len(models)))
    for title, path in name_paths(paths).items():
        spec = stored_spec(path)
        fitting = [index for index, name in enumerate(names) if name == spec.model]
        if len(fitting) > 1:
            raise InputError(f"--model gives {len(fitting)} models named {spec.model}. Rename one.")
        fitting = fitting or [0] * (len(models) == 1 and spec.external)
        unused -= set(fitting)
        model = models[fitting[0]] if fitting else None
        predictors[title] = load(path, model=model, backbone=backbone)
    refuse(f"None of --weights are of {names[index]}. Leave it out of --model." for index in unused)
    return predictors
