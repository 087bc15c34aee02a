"""Figures of the PR, F, E and ROC curves, with a panel for each set."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rgbd_jax.evaluation.scoring import Comparison, method_names
from rgbd_jax.report.fonts import drawable
from rgbd_jax.report.tables import title_of

_AXES = {
    "pr": ("recall", "precision"),
    "f": ("threshold", "f"),
    "e": ("threshold", "e"),
    "roc": ("false_positive_rate", "recall"),
}
_LABELS = {"f": "F-measure", "e": "E-measure", "false_positive_rate": "false positive rate"}
_PER_ROW = 3
# Names are text, never maths; and publishers refuse the default Type 3 fonts.
_STYLE = {"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9}


def write_curves(comparisons: Sequence[Comparison], folder: Path) -> None:
    """Writes `curves_pr`, `curves_f`, `curves_e` and `curves_roc`, each as PNG and PDF."""
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        for kind, (x, y) in _AXES.items():
            figure = _figure(comparisons, x, y)
            for extension in ("png", "pdf"):
                figure.savefig(folder / f"curves_{kind}.{extension}", dpi=150)


def _figure(comparisons: Sequence[Comparison], x: str, y: str) -> Figure:
    methods = method_names(comparisons)
    columns, rows = min(len(comparisons), _PER_ROW), math.ceil(len(comparisons) / _PER_ROW)
    legend_width = 0.7 + 0.075 * max(map(len, methods))
    height = max(3.1 * rows, 0.2 * len(methods) + 0.3)
    figure = Figure((3.4 * columns + legend_width, height), layout="constrained")
    lines = {}
    for position, comparison in enumerate(comparisons, 1):
        axes = figure.add_subplot(rows, columns, position)
        for method, result in comparison.results.items():
            curves = {"threshold": np.arange(256), **result.summary.curves}
            xs, ys, index = curves[x], curves[y], methods.index(method)
            if x == "false_positive_rate":  # Above the last threshold, nothing is marked.
                xs, ys = np.append(xs, 0), np.append(ys, 0)
            style = ("-", "--", ":", "-.")[index // 10 % 4]
            (lines[method],) = axes.plot(
                xs, ys, color=f"C{index % 10}", linestyle=style, linewidth=1.2
            )
        axes.set(xlabel=_LABELS.get(x, x), ylabel=_LABELS.get(y, y), ylim=(0, 1.02))
        axes.set_xlim(0, 255 if x == "threshold" else 1.01)
        axes.set_title(drawable(title_of(comparison)), fontsize=9)
        axes.grid(alpha=0.3)
    figure.legend(lines.values(), map(drawable, lines), loc="outside right upper", frameon=False)
    return figure
