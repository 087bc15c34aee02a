"""The rows of the two papers' ablations."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from rgbd_jax.errors import refuse
from rgbd_jax.training.config import Settings, option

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
# The 2020 paper's Fig. 10, then its Tables I and II.
TWOPHASE_ROWS: dict[str, dict[str, Any]] = {
    "IDSF: Depth minus": {"model": "idsf", "windows": "shared", "sources": ("depth-minus",)},
    "IDSF: Depth plus": {"model": "idsf", "windows": "shared", "sources": ("depth-plus",)},
    "IDSF: Depth": {"model": "idsf", "windows": "shared", "sources": ("depth",)},
    "MNSSF: Depth": {"sources": ("depth",), "coarse_saliency": False},
    "MNSSF: Depth, cS": {"sources": ("depth",)},
    "MNSSF: all": {},
    "Random retrieval": {"retrieval": "random"},
    "cS for Depth plus": {"sources": ("depth", "cs")},
}


def folder_name(row: str) -> str:
    """Returns a row's name as it is typed and as its run's folder is named: `b-gca-r`."""
    return "-".join(re.findall(r"[a-z]+", row.lower()))


def row_settings(settings: Settings, rows: Sequence[str] | None = None) -> dict[str, Settings]:
    """Returns the settings of the rows with these folder names, or of all the model's rows."""
    table = TWOPHASE_ROWS if settings.model == "twophase" else ROWS
    titles = {folder_name(row): row for row in table}
    chosen = [folder_name(row) for row in rows or table]
    refuse(
        f"There is no row '{row}'. Choose from {', '.join(titles)}."
        for row in chosen
        if row not in titles
    )
    refuse(
        f"Each row sets {option(name)} itself. Leave it out, and choose with --rows."
        for name in sorted({name for changes in table.values() for name in changes} - {"windows"})
        if getattr(settings, name) not in (getattr(Settings, name), "twophase")
    )
    return {titles[row]: dataclasses.replace(settings, **table[titles[row]]) for row in chosen}
