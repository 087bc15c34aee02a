"""The rows of the two papers' ablations."""

import dataclasses
import re
from collections.abc import Sequence
from typing import Any

from rgbd_jax.errors import InputError, refuse
from rgbd_jax.training.config import TrainingConfig, option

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
    "IDSF: Depth minus": {"model": "idsf", "sources": ("depth-minus",)},
    "IDSF: Depth plus": {"model": "idsf", "sources": ("depth-plus",)},
    "IDSF: Depth": {"model": "idsf", "sources": ("depth",)},
    "MNSSF: Depth": {"sources": ("depth",), "coarse_saliency": False},
    "MNSSF: Depth, cS": {"sources": ("depth",)},
    "MNSSF: all": {},
    "Random retrieval": {"retrieval": "random"},
    "cS for Depth plus": {"sources": ("depth", "cs")},
}


def folder_name(row: str) -> str:
    """Returns a row's name as it is typed and as its run's folder is named: `b-gca-r`."""
    return "-".join(re.findall(r"[a-z]+", row.lower()))


def row_configs(
    config: TrainingConfig, rows: Sequence[str] | None = None
) -> dict[str, TrainingConfig]:
    """Returns the configs of the rows with these folder names, or of all the model's rows."""
    if config.model not in (None, "bpgnet", "twophase"):
        raise InputError(
            f"--model must be bpgnet or twophase, whose papers have ablations; got {config.model}."
        )
    table = TWOPHASE_ROWS if config.model == "twophase" else ROWS
    titles = {folder_name(row): row for row in table}
    chosen = [folder_name(row) for row in rows or table]
    refuse(
        f"There is no row '{row}'. Choose from {', '.join(titles)}."
        for row in chosen
        if row not in titles
    )
    refuse(
        f"Each row sets {option(name)} itself. Leave it out, and choose with --rows."
        for name in config.fields
        if any(name in changes for changes in table.values())
    )
    return {titles[row]: _changed(config, table[titles[row]]) for row in chosen}


def _changed(config: TrainingConfig, changes: dict[str, Any]) -> TrainingConfig:
    fields = config.fields | changes
    model = fields.pop("model", config.model)
    if model == "idsf":  # These concern MNSSF alone.
        fields.pop("windows", None)
        config = dataclasses.replace(config, backbone=None, freeze_backbone=None)
    return dataclasses.replace(config, model=model, fields=fields)
