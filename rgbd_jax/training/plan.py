"""From settings to the stages of a run, each with its steps."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import optax

from rgbd_jax._util.devices import activation_precision
from rgbd_jax.data.discovery.names import Role
from rgbd_jax.data.samples import Split
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.models.base import Batch, Model, Recipe, Stage
from rgbd_jax.models.registry import get_model
from rgbd_jax.models.spec import Spec
from rgbd_jax.training.config import Settings, option

_NET_OPTIONS = ("gca", "afe", "cfe", "fusion", "width", "coarse_saliency", "windows")


def with_defaults(settings: Settings, *, demo: bool) -> Settings:
    """Fills in what depends on the model, and on whether there is real data."""
    model = get_model(settings.model)
    name: Any = settings.recipe or ("fast" if demo else next(iter(model.recipes)))
    if name not in model.recipes:
        raise InputError(
            f"{settings.model} has no recipe '{name}'. Choose from {', '.join(model.recipes)}."
        )
    size, steps = model.demo if demo and not model.recipes[name].init else (model.size, None)
    return dataclasses.replace(
        settings,
        recipe=name,
        size=settings.size or size,
        batch=settings.batch or model.recipes[name].batch,
        steps=settings.steps or steps,
        backbone=settings.backbone or model.backbone,
        init=settings.init or model.recipes[name].init,
    )


def demo_scenes(settings: Settings, splits: list[Split]) -> list[Split]:
    """Returns as much of the demo's splits as the model has time for."""
    share = get_model(settings.model).demo_share
    return [
        dataclasses.replace(split, samples=split.samples[: round(share * len(split.samples))])
        for split in splits
    ]


@dataclasses.dataclass(frozen=True)
class Span:
    """A stage, placed in a run: it takes the run from `start` steps done to `stop`."""

    stage: Stage
    start: int
    stop: int
    schedule: optax.Schedule
    optimizer: optax.GradientTransformation
    inputs: Callable[[Batch, Any], tuple[Any, ...]]


@dataclasses.dataclass(frozen=True)
class Plan:
    """What a run will do."""

    settings: Settings
    model: Model
    recipe: Recipe
    spec: Spec
    net: nn.Module

    @classmethod
    def of(cls, settings: Settings) -> "Plan":
        """Looks up the model and the recipe. What is not set is as for real data."""
        settings, model = with_defaults(settings, demo=False), get_model(settings.model)
        assert settings.recipe and settings.size
        recipe = model.recipes[settings.recipe]
        known = {field.name for field in dataclasses.fields(model.net)}
        unused = set(_NET_OPTIONS) - known
        unused |= {"depth_plus"} if model.transfers else {"sources"}
        unused |= set() if model.transfers or settings.depth_plus else {"retrieval"}
        refuse(
            f"{option(name)} does not apply to {settings.model}. Leave it out."
            for name in sorted(unused)
            if getattr(settings, name) != getattr(Settings, name)
        )
        model.check_size(settings.size)
        options = {name: getattr(settings, name) for name in _NET_OPTIONS if name in known}
        needs_polarity = recipe.needs_polarity and not settings.depth_plus
        spec = Spec(settings.model, options, settings.size, needs_polarity, settings.depth_plus)
        spec = dataclasses.replace(spec, sources=settings.sources if model.transfers else ())
        return cls(settings, model, recipe, spec, model.net(**options))

    def with_origins(self, exemplars: str | None) -> "Plan":
        """Notes in the spec the exemplars' fingerprint, and any backbone that stays outside."""
        spec = dataclasses.replace(self.spec, exemplars=exemplars)
        if self.settings.backbone:
            spec = self.model.describe_backbone(spec, self.settings.backbone)
        return dataclasses.replace(self, spec=spec)

    @property
    def roles(self) -> tuple[Role, ...]:
        """What every scene needs besides its photo."""
        sensed = self.model.needs_depth and not self.spec.depth_plus
        return ("depth", "mask") if sensed else ("mask",)

    @property
    def transfers(self) -> bool:
        """Whether it needs an exemplar database."""
        return self.spec.depth_plus or self.model.transfers

    @property
    def precision(self) -> str:
        """Of the activations."""
        return self.settings.precision or activation_precision()

    @property
    def batch(self) -> int:
        """Scenes per step."""
        assert self.settings.batch
        return self.settings.batch

    def spans(self, samples: int) -> list[Span]:
        """Shares the steps among the stages by their epochs, with at least one for each."""
        stages = self.recipe.stages(self.net)
        epochs = list(itertools.accumulate(stage.epochs for stage in stages))
        usual = max(epochs[-1] * math.ceil(samples / self.batch), self.recipe.least_steps)
        total = self.settings.steps or self.recipe.steps or usual
        if total < len(stages):
            raise InputError(f"--steps must be at least {len(stages)}, one for each stage.")
        spans, start = [], 0
        for index, stage in enumerate(stages):
            latest = total - (len(stages) - 1 - index)
            stop = min(max(round(total * epochs[index] / epochs[-1]), start + 1), latest)
            schedule = stage.schedule(self.settings.learning_rate or self.recipe.rate, stop - start)
            inputs = stage.inputs or self.model.inputs
            spans.append(Span(stage, start, stop, schedule, stage.optimizer(schedule), inputs))
            start = stop
        return spans
