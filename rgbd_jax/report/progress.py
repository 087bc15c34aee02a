"""A picture of a run's loss and validation scores so far."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_POINTS = 200  # The loss is averaged down to so many.


def progress_picture(rows: Sequence[Mapping[str, Any]]) -> bytes:
    """Returns a PNG file, given the lines of `metrics.jsonl`."""
    figure = Figure((10, 3), layout="constrained")
    loss, *panels = figure.subplots(1, 3, sharex=True)
    for stage in dict.fromkeys(row["stage"] for row in rows):
        own = [row for row in rows if row["stage"] == stage]
        values = np.array([(row["step"], row["loss"]) for row in own])
        means = [part.mean(0) for part in np.array_split(values, min(len(own), _POINTS))]
        loss.plot(*np.transpose(means), label=stage.replace("$", r"\$"))
        for axes, name in zip(panels, ("val_s_measure", "val_mae"), strict=True):
            scored = [row for row in own if name in row]
            axes.plot([row["step"] for row in scored], [row[name] for row in scored], "o-")
    titles = ("Training loss", "Validation S", "Validation MAE")
    for axes, title in zip((loss, *panels), titles, strict=True):
        axes.set(title=title, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(alpha=0.3)
    loss.legend(title="stage", frameon=False)
    figure.savefig(file := io.BytesIO(), format="png", dpi=120)
    return file.getvalue()
