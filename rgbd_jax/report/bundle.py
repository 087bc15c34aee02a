"""Every output of an evaluation, in one folder."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rgbd_jax._util.storage import replacing_all, write_json, write_text
from rgbd_jax.evaluation.scoring import Comparison
from rgbd_jax.images.pixels import write_png
from rgbd_jax.report.curves import write_curves
from rgbd_jax.report.grids import comparison_grid, worst_cases
from rgbd_jax.report.results import Extras, as_json, per_image_csv, scores_csv
from rgbd_jax.report.tables import latex_tables, markdown_tables
from rgbd_jax.report.targets import write_manifest

log = logging.getLogger(__name__)


def write_report(comparisons: Sequence[Comparison], extras: Extras, folder: Path) -> None:
    """Writes tables, per-image scores, curves and picture grids: all of them, or none."""
    with replacing_all(folder) as partial:
        write_json(partial / "results.json", as_json(comparisons, extras))
        write_text(partial / "results.csv", scores_csv(comparisons, extras))
        write_text(partial / "per_image.csv", per_image_csv(comparisons))
        write_text(partial / "results.md", markdown_tables(comparisons, extras))
        write_text(partial / "results.tex", latex_tables(comparisons, extras))
        write_curves(comparisons, partial)
        write_png(partial / "comparison.png", comparison_grid(comparisons))
        write_png(partial / "worst_cases.png", worst_cases(comparisons))
        write_manifest(partial, folder)
    log.info(f"\nWrote tables, curves and picture grids to {folder}")
    if (compiled := folder / "results.pdf").exists():
        log.warning(f"{compiled} is older than these results. Compile results.tex again.")
