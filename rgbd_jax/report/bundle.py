"""Every output of an evaluation, in one folder."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

from rgbd_jax.errors import InputError, NewerFormatError
from rgbd_jax.evaluation.scoring import Comparison
from rgbd_jax.images.pixels import write_png
from rgbd_jax.report.curves import write_curves
from rgbd_jax.report.grids import comparison_grid, worst_cases
from rgbd_jax.report.records import FORMAT_VERSION, Extras, as_json, per_image_csv, scores_csv
from rgbd_jax.report.tables import latex_tables, markdown_tables
from rgbd_jax.runs import Run
from rgbd_jax.storage import read_json, replacing_all, write_json, write_text

log = logging.getLogger(__name__)

_NAMES = re.compile(
    r"results\.(json|csv|md|tex)|per_image\.csv|(curves_\w+|comparison|worst_cases)\.(png|pdf)"
)


def check_report_folder(folder: Path) -> None:
    """Raises InputError if a report there would replace a run's results, or a user's own."""
    if Run(folder).record.exists():
        raise InputError(f"{folder} is a run, with results of its own. Choose another --out.")
    if found := [path for path in folder.glob("*") if _NAMES.fullmatch(path.name)]:
        try:
            read_json(folder / "results.json", FORMAT_VERSION, "conventions")
        except NewerFormatError:
            raise
        except (InputError, FileNotFoundError):
            raise InputError(
                f"{found[0]} is not part of a report of ours, and could be replaced. Choose "
                "another --out, or move it away."
            ) from None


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
    log.info(f"\nWrote tables, curves and picture grids to {folder}")
