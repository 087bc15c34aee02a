"""`rgbd-jax eval`."""

import logging
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from rgbd_jax import runtime
from rgbd_jax.cli.options import BackboneOption, Flag, NearOption, UntaggedOption
from rgbd_jax.errors import InputError, refuse

log = logging.getLogger(__name__)


def command(
    *,
    pred: list[Path] | None = None,
    gt: list[Path] | None = None,
    weights: list[Path] | None = None,
    data: list[str] | None = None,
    json: Path | None = None,
    out: Path | None = None,
    columns: list[str] | None = None,
    compare: Annotated[tuple[str, str] | None, Parameter(consume_multiple=False)] = None,
    common: Flag = False,
    published: Flag = False,
    degraded: Flag = False,
    weighted_f: bool = True,
    backbone: BackboneOption = None,
    near: NearOption = None,
    untagged: UntaggedOption = None,
) -> None:
    """Score saved maps (--pred with --gt) or trained weights (--weights with --data).

    Args:
        pred: Folders of maps, of sets of maps, or of methods: METHOD/SET/STEM.png.
        gt: Folders of masks, of sets of masks, or whole datasets.
        weights: Runs' folders, weights files, or `shipped`.
        data: Folders, zip archives or built datasets. Of one with splits, the test split.
        json: A file for the results. It replaces only earlier results.
        out: A folder for JSON, CSV, Markdown, LaTeX, curves and picture grids.
        columns: The scores to show in tables, such as s_measure max_f max_e mae. Default: all.
        compare: Two methods for a paired test. If there are just two, it is always made.
        common: Score only the images that every method has a map for, and mark it.
        published: Quote the two papers' rows, on usual splits.
        degraded: Also score the weights with spoiled depth and spoiled colour.
        weighted_f: Include the weighted F-measure, the slowest score.
    """
    runtime.keep_freed_memory()
    from rgbd_jax._util.storage import write_json
    from rgbd_jax.data.discovery.names import name_paths, with_distinct_names
    from rgbd_jax.metrics.image import SCORES
    from rgbd_jax.report.results import Extras, as_json
    from rgbd_jax.report.tables import terminal_tables
    from rgbd_jax.report.targets import check_json_file, check_report_folder

    unknown = [name for name in columns or () if name not in SCORES]
    refuse(f"There is no score '{name}'. Choose from {', '.join(SCORES)}." for name in unknown)
    sources = [*map(str, gt or []), *(data or [])]
    if bool(pred) == bool(weights) or not sources or (degraded and pred):
        raise InputError("Give either --pred with --gt, or --weights with --data (and --degraded).")
    if json:
        json = check_json_file(json, out)
    if out:
        check_report_folder(out)
    if pred:
        from rgbd_jax.evaluation.methods import find_methods
        from rgbd_jax.evaluation.saved import score_saved
        from rgbd_jax.evaluation.sets import open_mask_sets

        paths = list(dict.fromkeys(map(Path, sources)))
        sets = with_distinct_names(
            [masks for path in paths for masks in open_mask_sets(path, near, untagged)]
        )
        comparisons = score_saved(
            find_methods(pred, sets, paths), sets, common=common, weighted_f=weighted_f
        )
    else:
        from rgbd_jax.data.audit.surveys import check
        from rgbd_jax.data.sources import scoring_splits

        splits = with_distinct_names(scoring_splits(sources, untagged))
        surveys = check(splits, near, roles=("mask",), needs_polarity=False)
        runtime.cache_compilation()
        from rgbd_jax.evaluation.predicted import score_runs

        runs = name_paths(weights or [])
        comparisons = score_runs(
            runs, surveys, degraded=degraded, weighted_f=weighted_f, backbone=backbone
        )

    extras = Extras(published, compare, columns)
    extras.check(comparisons)
    log.info(terminal_tables(comparisons, extras))
    if json:
        write_json(json, as_json(comparisons, extras))
    if out:
        from rgbd_jax.report.bundle import write_report

        write_report(comparisons, extras, out)
