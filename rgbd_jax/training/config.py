"""The options of a run, and the TOML file that holds them. Never imports JAX, for `--help`."""

import dataclasses
import math
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from rgbd_jax._util.storage import check_version
from rgbd_jax.errors import InputError, refuse

FORMAT_VERSION = 1
_LISTS = ("data", "test", "database")
# These say where things are or when they are saved. A run may resume with other values.
_INCIDENTAL = (*_LISTS, "near", "untagged", "checkpoint_every")


def option(name: str) -> str:
    """Returns an option's name as it is typed."""
    return f"--{name.replace('_', '-')}"


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """How to train. An option that is None takes its default.

    Attributes:
        model: bpgnet (the default), its halves rgdnet and dgrnet, bpgnet-lite, twophase, its first
            net idsf, an installed model's name, FILE.py:NAME or package.module:NAME.
        data: Folders, zip archives or built datasets. Of one with splits, the training split is
            used and the test split is scored at the end.
        test: More sets to score at the end.
        val: Scenes to score during training: a folder, or a share of the training scenes, such as
            0.1, which are then held out.
        keep_best: End with the weights that scored the highest S on --val, and not the last ones.
        recipe: paper (SGD, as published), fast (AdamW, short) or tune (bpgnet-lite from the shipped
            weights). The default is the model's first, but fast in the demo.
        size: Pixels per side. The default is 224, or 364 for bpgnet-lite, but less in the demo.
        batch: Scenes per step, over all devices. The default is the recipe's.
        steps: Steps in all, shared among the stages in proportion. The default is the recipe's.
        epochs: The same length, given as passes over the training scenes.
        learning_rate: Replaces the recipe's base rate.
        seed: Sets the initial weights, the order of the scenes, augmentation and dropout. The
            default is 0.
        precision: Of the activations. Weights and the optimiser are always float32. The default is
            float32 on a CPU, and bfloat16 on a device that is faster in it.
        backbone: A Hugging Face name such as timm/resnet18.a1_in1k, a safetensors file, or
            `random` for no pretraining. The default is the model's own.
        freeze_backbone: Leave the backbone's parameters as they are.
        init: A run or a weights file of the same model to start from.
        crop: Enlarge a random part of each scene, with at least this share of each side, such as
            0.8.
        rotate: Turn each scene at random by up to this many degrees.
        jitter: Change brightness, contrast and saturation at random by up to this share.
        depth_plus: Train and predict on Depth+ in place of sensor depth.
        database: The exemplars for Depth+, given as for --data. The default is the training data.
        sample: Train on this many scenes, drawn by the seed from all splits of the data, and score
            on the rest. The 2020 paper takes 1500.
        near: Whether near things are dark (low values, as from a depth camera) or bright in the
            depth files. By default it is measured from the masks.
        untagged: For photos with an EXIF orientation whose depth or mask has none: whether those
            match the stored pixels or the upright photo.
        checkpoint_every: Steps between checkpoints. The default is one every 3 minutes.
        fields: Values for the fields of the model's module, and of its source of depth.
    """

    model: str | None = None
    data: list[str] | None = None
    test: list[str] | None = None
    val: float | str | None = None
    keep_best: bool | None = None
    recipe: str | None = None
    size: int | None = None
    batch: int | None = None
    steps: int | None = None
    epochs: int | None = None
    learning_rate: float | None = None
    seed: int | None = None
    precision: Literal["float32", "bfloat16"] | None = None
    backbone: str | None = None
    freeze_backbone: bool | None = None
    init: str | None = None
    crop: float | None = None
    rotate: float | None = None
    jitter: float | None = None
    depth_plus: bool | None = None
    database: list[str] | None = None
    sample: int | None = None
    near: Literal["dark", "bright"] | None = None
    untagged: Literal["stored", "upright"] | None = None
    checkpoint_every: int | None = None
    fields: Annotated[dict[str, Any], Parameter(parse=False)] = dataclasses.field(
        default_factory=dict
    )

    def check(self) -> None:
        """Raises InputError for values that no model could be trained with."""
        positive = ("size", "batch", "steps", "epochs", "learning_rate", "sample")
        limits = dict.fromkeys((*positive, "checkpoint_every"), math.inf)
        problems = [
            f"{option(name)} must be above 0{f' and at most {most}' * (most < math.inf)}; got "
            f"{value}."
            for name, most in (limits | {"crop": 1, "rotate": 180, "jitter": 1}).items()
            if (value := getattr(self, name)) is not None
            and not (0 < value <= most and math.isfinite(value))
        ]
        if isinstance(self.val, int | float) and not 0 < self.val < 1:
            problems.append(f"--val takes a folder, or a share between 0 and 1; got {self.val}.")
        if not 0 <= (self.seed or 0) < 2**31:
            problems.append(f"--seed must be from 0 to {2**31 - 1}; got {self.seed}.")
        if self.steps and self.epochs:
            problems.append("--steps and --epochs both give the length. Leave one of them out.")
        if self.keep_best and not self.val:
            problems.append("--keep-best needs scenes to choose by. Add --val.")
        refuse(problems)

    def settings(self) -> dict[str, Any]:
        """Returns the options that make a run what it is. It resumes only with the same."""
        values = {name: value for name, value in vars(self).items() if name not in _INCIDENTAL}
        return values | {"val": self.val if isinstance(self.val, float) else None}

    def as_toml(self) -> str:
        """Returns a config file that repeats the run from any working directory."""
        import tomli_w

        values = {name: value for name, value in vars(self).items() if value is not None}
        for name in values.keys() & {*_LISTS, "val", "init", "backbone"}:
            values[name] = _absolute(values[name])
        values["fields"] = _without_none(self.fields)
        heading = "# Repeat this run with: rgbd-jax train --config THIS_FILE --out NEW_FOLDER\n"
        return heading + tomli_w.dumps({"format_version": FORMAT_VERSION, **values})


OPTIONS = tuple(field.name for field in dataclasses.fields(TrainingConfig))


def _absolute(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_absolute, value))
    is_path = isinstance(value, str) and value not in ("shipped", "random")
    return str(Path(value).absolute()) if is_path and Path(value).exists() else value


def _without_none(value: Any) -> Any:
    """TOML has no null. A field reads the text `None` as that."""
    if isinstance(value, Mapping):
        return {key: _without_none(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return list(map(_without_none, value))
    return "None" if value is None else value


def read_config(path: Path) -> dict[str, Any]:
    """Returns the options in a TOML file, or raises InputError."""
    try:
        stored = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a TOML file in UTF-8 ({error}).") from error
    check_version({"format_version": stored.pop("format_version", 1)}, FORMAT_VERSION, path)
    return {name.replace("-", "_"): value for name, value in stored.items()}


def merge_options(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Joins options, with the later layers winning. Any other name is one of the model's fields."""
    merged: dict[str, Any] = {"fields": {}}
    for layer in layers:
        given = {name: value for name, value in layer.items() if name in OPTIONS}
        given = {name: _as_text(value) for name, value in given.items() if value is not None}
        if not isinstance(fields := given.pop("fields", {}), Mapping):
            raise InputError(f"fields must be a table of names and values; got {fields!r}.")
        for name in given.keys() & set(_LISTS):
            given[name] = [given[name]] if isinstance(given[name], str) else given[name]
        if given.keys() & {"steps", "epochs"}:
            given = {"steps": None, "epochs": None} | given
        others = {name: value for name, value in layer.items() if name not in OPTIONS}
        merged |= given | {"fields": merged["fields"] | others | dict(fields)}
    return merged


def _as_text(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
