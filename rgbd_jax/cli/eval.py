"""`rgbd-jax eval`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import rgbd_jax
from rgbd_jax import runtime
from rgbd_jax.cli.options import BackboneOption, Flag, NearOption, UntaggedOption


def command(
    *,
    pred: list[Path] | None = None,
    gt: list[Path] | None = None,
    weights: list[Path] | None = None,
    data: list[str] | None = None,
    model: list[str] | None = None,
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
        model: For weights of models that are neither built in nor installed: FILE.py:NAME or
            package.module:NAME of each.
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
    if weights:
        runtime.cache_compilation()
    rgbd_jax.evaluate(
        weights,
        data,
        model=model,
        pred=pred,
        gt=gt,
        json=json,
        out=out,
        columns=columns,
        compare=compare,
        common=common,
        published=published,
        degraded=degraded,
        weighted_f=weighted_f,
        backbone=backbone,
        near=near,
        untagged=untagged,
    )
