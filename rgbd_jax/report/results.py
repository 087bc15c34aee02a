"""Results for programs: JSON and CSV."""

import csv
import dataclasses
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import rgbd_jax
from rgbd_jax._util.storage import is_our_json
from rgbd_jax.data.discovery.names import fingerprint_names
from rgbd_jax.errors import InputError
from rgbd_jax.evaluation.scoring import Comparison, method_names
from rgbd_jax.metrics.image import SCORES
from rgbd_jax.metrics.statistics import paired_test
from rgbd_jax.report.cautions import cautions
from rgbd_jax.report.escaping import csv_text
from rgbd_jax.report.published import published_rows

FORMAT_VERSION = 1
CONVENTIONS = {
    "size": "the mask's; a map of another size is resized bilinearly",
    "mask": "foreground is above 128",
    "map": "8-bit, stretched to [0, 1] per image; a deeper file is stretched before it is rounded",
    "f_beta_squared": 0.3,
    "max": "the maximum of the mean per-image curve over 256 thresholds",
    "adaptive": "twice the map's mean, at most 1",
    "auc": "the mean over the images whose masks are neither empty nor full",
    "intervals": "95% percentile bootstrap over images",
}


@dataclasses.dataclass(frozen=True)
class Extras:
    """What a report holds besides the scores.

    Attributes:
        published: Whether to quote the papers' rows on usual splits.
        pair: Two methods to test against each other. If there are just two, they are.
        columns: The scores that tables for people show, or None for all.
    """

    published: bool = False
    pair: tuple[str, str] | None = None
    columns: Sequence[str] | None = None

    def quoted(self, comparison: Comparison) -> dict[str, dict[str, float]]:
        """Returns the published rows for a set."""
        return published_rows(comparison.variant) if self.published else {}

    def paired(
        self, comparison: Comparison
    ) -> tuple[tuple[str, ...], dict[str, dict[str, float]]] | None:
        """Returns the two methods and their paired test on a set, if both were scored on it."""
        names = self.pair or tuple(comparison.results)
        if len(names) != 2 or not set(names) <= set(comparison.results):
            return None
        first, second = (comparison.results[name].summary.per_image for name in names)
        return names, paired_test(first, second)

    def check(self, comparisons: Sequence[Comparison]) -> None:
        """Raises InputError if a method of the pair was not scored."""
        known = method_names(comparisons)
        for name in self.pair or ():
            if name not in known:
                raise InputError(f"--compare names '{name}'. The methods are {', '.join(known)}.")


NO_EXTRAS = Extras()


def _records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for method, result in comparison.results.items():
        yield {
            "method": method,
            "set": comparison.masks.name,
            "count": result.summary.count,
            **result.summary.scores,
            "partial": bool(comparison.left_out),
            "left_out": list(comparison.left_out),
            "absent_methods": list(comparison.absent),
            "resized": result.summary.resized,
            "training_overlap": result.overlap,
            "split": comparison.variant.description,
            "usual_split": comparison.variant.usual,
            "split_fingerprint": fingerprint_names(comparison.masks.stems),
        }


def _records_with_cautions(comparison: Comparison) -> Iterator[dict[str, Any]]:
    found = cautions(comparison)
    for record in _records(comparison):
        own = [caution for caution in found if caution.method in (None, record["method"])]
        yield record | {"cautions": [{"kind": c.kind, "text": c.text, **c.facts} for c in own]}


def _quoted_records(comparison: Comparison, extras: Extras) -> Iterator[dict[str, Any]]:
    for method, row in extras.quoted(comparison).items():
        yield {"method": method, "set": comparison.masks.name, **row}


def as_json(comparisons: Sequence[Comparison], extras: Extras = NO_EXTRAS) -> dict[str, Any]:
    """Returns all but the per-image scores. A lone result is also spread at the top level."""
    results, tests, quoted = [], [], list[dict[str, Any]]()
    for comparison in comparisons:
        records = _records_with_cautions(comparison)
        for record, result in zip(records, comparison.results.values(), strict=True):
            curves = {name: curve.tolist() for name, curve in result.summary.curves.items()}
            results.append({**record, "intervals": result.intervals, "curves": curves})
        name = comparison.masks.name
        if paired := extras.paired(comparison):
            tests.append({"set": name, "methods": paired[0], "scores": paired[1]})
        quoted += _quoted_records(comparison, extras)
    return {
        **(next(_records_with_cautions(comparisons[0])) if len(results) == 1 else {}),
        "format_version": FORMAT_VERSION,
        "rgbd_jax": rgbd_jax.__version__,
        "conventions": CONVENTIONS,
        "results": results,
        "paired_tests": tests,
        "published": quoted,
    }


def is_results_file(path: Path) -> bool:
    """Tells whether a file is one that `as_json` gave. Raises InputError for a newer release's."""
    return is_our_json(path, FORMAT_VERSION, "rgbd_jax", "conventions", "results")


def _csv(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, float) and math.isnan(value):
            return ""
        return (
            csv_text(value)
            if isinstance(value, str)
            else len(value)
            if isinstance(value, list)
            else value
        )

    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def scores_csv(comparisons: Sequence[Comparison], extras: Extras = NO_EXTRAS) -> str:
    """Returns a row for each method and set, with the ends of each score's interval."""
    rows = []
    for comparison in comparisons:
        for record, result in zip(_records(comparison), comparison.results.values(), strict=True):
            for name, (low, high) in result.intervals.items():
                record |= {f"{name}_low": low, f"{name}_high": high}
            rows.append(record)
        rows += _quoted_records(comparison, extras)
    return _csv(list(dict.fromkeys(column for row in rows for column in row)), rows)


def per_image_csv(comparisons: Sequence[Comparison]) -> str:
    """Returns a row for each method, set and image."""
    rows = (
        {
            "method": method,
            "set": comparison.masks.name,
            "image": scene.name,
            "partial": bool(comparison.left_out),
            **{name: float(column[index]) for name, column in result.summary.per_image.items()},
        }
        for comparison in comparisons
        for method, result in comparison.results.items()
        for index, scene in enumerate(comparison.masks.scenes)
    )
    return _csv(["method", "set", "image", *SCORES, "partial"], rows)
