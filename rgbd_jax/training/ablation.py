"""The rows of the BPGNet paper's Table II."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from rgbd_jax.errors import refuse
from rgbd_jax.training.settings import Settings

_PARTS = {
    "B": (),
    "B+GCA": ("gca",),
    "B+GCA+AFE": ("gca", "afe"),
    "B+GCA+AFE+CFE": ("gca", "afe", "cfe"),
}
_FUSIONS = {"Bi-A": "add", "Bi-M": "multiply", "Bi-W": "weight", "Bi-FPM": "fpm"}

ROWS: dict[str, dict[str, Any]] = {
    **{
        f"{name} ({letter})": {
            "model": model,
            **{part: part in parts for part in ("gca", "afe", "cfe")},
        }
        for letter, model in (("R", "rgdnet"), ("D", "dgrnet"))
        for name, parts in _PARTS.items()
    },
    **{name: {"model": "bpgnet", "fusion": fusion} for name, fusion in _FUSIONS.items()},
}


def folder_name(row: str) -> str:
    """Returns a row's name as it is typed and as its run's folder is named: `b-gca-r`."""
    return "-".join(re.findall(r"[a-z]+", row.lower()))


def row_settings(settings: Settings, rows: Sequence[str] | None = None) -> dict[str, Settings]:
    """Returns the settings of the rows with these folder names, or of all twelve."""
    titles = {folder_name(row): row for row in ROWS}
    chosen = [folder_name(row) for row in rows or ROWS]
    refuse(
        f"There is no row '{row}'. Choose from {', '.join(titles)}."
        for row in chosen
        if row not in titles
    )
    refuse(
        f"Each row sets --{name} itself. Leave it out, and choose with --rows."
        for name in ("model", "gca", "afe", "cfe", "fusion")
        if getattr(settings, name) != getattr(Settings, name)
    )
    return {titles[row]: dataclasses.replace(settings, **ROWS[titles[row]]) for row in chosen}
