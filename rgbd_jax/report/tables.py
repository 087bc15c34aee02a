"""Results for people: a table per set, for the terminal, Markdown and LaTeX."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from rgbd_jax.evaluation.scoring import Comparison
from rgbd_jax.metrics.image import SCORES
from rgbd_jax.report import published
from rgbd_jax.report.cautions import cautions
from rgbd_jax.report.escaping import latex_text, markdown_text, printable
from rgbd_jax.report.results import NO_EXTRAS, Extras

_PREAMBLE = r"""% Compiles by itself. Each tabular can be pasted into a paper: it needs no package.
\documentclass{article}
\usepackage[landscape,margin=15mm]{geometry}
\setlength{\parindent}{0pt}
\begin{document}
"""


@dataclasses.dataclass(frozen=True)
class Table:
    """Cells as text, each with whether it is the best of its column."""

    title: str
    headings: list[str]
    rows: list[tuple[str, list[tuple[str, bool]]]]
    notes: list[str]

    def lines(self, escape: Callable[[str], str], mark: str) -> list[list[str]]:
        """Returns the cells of each row, with the best ones formatted by `mark`."""
        return [
            [escape(name), *(mark.format(text) if best else text for text, best in cells)]
            for name, cells in self.rows
        ]


def title_of(comparison: Comparison) -> str:
    """Returns a set's name and count, and says so if only a part of it was scored."""
    count = len(comparison.masks.scenes)
    if comparison.left_out:
        total = count + len(comparison.left_out)
        return f"{comparison.masks.name} (PARTIAL: {count} of {total} images)"
    return f"{comparison.masks.name} ({count} images)"


def build_table(comparison: Comparison, extras: Extras, digits: int) -> Table:
    """Lays out one set. Values that print alike tie. A published row can win, but is unmarked."""
    measured = {name: result.summary.scores for name, result in comparison.results.items()}
    columns = [name for name in extras.columns or SCORES if name in next(iter(measured.values()))]
    quoted = extras.quoted(comparison)
    rivals = [*measured.values(), *quoted.values()]
    best = {
        name: round((min if name == "mae" else max)(r[name] for r in rivals if name in r), digits)
        for name in columns
    }
    rows = [
        (
            method,
            [
                (f"{row[c]:.{digits}f}", len(measured) > 1 and round(row[c], digits) == best[c])
                for c in columns
            ],
        )
        for method, row in measured.items()
    ]
    rows += [
        (method, [(f"{row[c]:.3f}" if c in row else "-", False) for c in columns])
        for method, row in quoted.items()
    ]
    notes = list(_notes(comparison, extras, digits))
    if extras.published:
        notes.append(
            published.NOTE
            if quoted
            else "No published rows: they are for usual test splits of their sets."
        )
    return Table(title_of(comparison), [SCORES[name] for name in columns], rows, notes)


def _notes(comparison: Comparison, extras: Extras, digits: int) -> Iterator[str]:
    yield f"Split: {comparison.variant.description}."
    if comparison.absent:
        yield f"PARTIAL: {', '.join(comparison.absent)} had no maps for this set."
    yield from (caution.text for caution in cautions(comparison))
    spreads = []
    for method, result in comparison.results.items():
        if result.summary.resized:
            yield f"{method}: {result.summary.resized} map(s) were resized to their masks."
        low, high = result.intervals["s_measure"]
        spreads.append(f"{method} {low:.{digits}f} to {high:.{digits}f}")
    yield f"95% interval of S: {'; '.join(spreads)}."
    if paired := extras.paired(comparison):
        (first, second), tests = paired
        parts = [
            f"{SCORES[name]} {tests[name]['difference']:+.{digits}f} (p = {tests[name]['p']:.2g})"
            for name in ("s_measure", "max_f", "max_e", "mae")
        ]
        yield f"Paired test, {first} minus {second}: {', '.join(parts)}."


def _split_headings(table: Table) -> list[list[str]]:
    """Returns the rows of headings: any variants above the measures."""
    parts = [heading.rpartition(" ") for heading in ["method", *table.headings]]
    return [row for side in (0, 2) if any(row := [part[side] for part in parts])]


def terminal_tables(comparisons: Sequence[Comparison], extras: Extras = NO_EXTRAS) -> str:
    """Returns aligned text, with a star after each best value."""
    blocks = []
    for comparison in comparisons:
        table = build_table(comparison, extras, 4)
        rows = [*_split_headings(table), *table.lines(printable, "{}*")]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        blocks.append("\n".join([printable(table.title), *lines, *map(printable, table.notes)]))
    return "\n\n".join(blocks)


def markdown_tables(comparisons: Sequence[Comparison], extras: Extras = NO_EXTRAS) -> str:
    """Returns Markdown, with the best values in bold."""
    blocks = []
    for comparison in comparisons:
        table = build_table(comparison, extras, 3)
        rows = [["method", *table.headings], ["---", *["---:"] * len(table.headings)]]
        rows += table.lines(markdown_text, "**{}**")
        blocks.append(f"### {markdown_text(table.title)}")
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in rows))
        blocks.append(" ".join(map(markdown_text, table.notes)))
    return "\n\n".join(blocks) + "\n"


def latex_tables(comparisons: Sequence[Comparison], extras: Extras = NO_EXTRAS) -> str:
    """Returns a LaTeX document, with the best values in bold."""
    lines = []
    for comparison in comparisons:
        table = build_table(comparison, extras, 3)
        span = rf"\multicolumn{{{len(table.headings) + 1}}}{{l}}{{{latex_text(table.title)}}}"
        sections = ([[span]], _split_headings(table), table.lines(latex_text, r"\textbf{{{}}}"))
        lines.append(rf"\begin{{tabular}}{{l{'c' * len(table.headings)}}}")
        for rows in sections:
            lines += [*(" & ".join(row) + r" \\" for row in rows), r"\hline"]
        notes = " ".join(map(latex_text, table.notes))
        lines += [r"\end{tabular}", "", rf"\smallskip{{\footnotesize {notes}\par}}\bigskip", ""]
    return _PREAMBLE + "\n".join(lines) + "\n\\end{document}\n"
