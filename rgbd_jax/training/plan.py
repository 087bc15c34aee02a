"""From settings to the stages of a run, each with its steps."""

import dataclasses
import itertools
import math

import flax.linen as nn
import optax

from rgbd_jax.data.names import Role
from rgbd_jax.errors import InputError
from rgbd_jax.models.base import Model, Recipe, Stage
from rgbd_jax.models.registry import get_model
from rgbd_jax.models.spec import Spec
from rgbd_jax.training.settings import Settings

_NET_OPTIONS = ("gca", "afe", "cfe", "fusion", "width")


@dataclasses.dataclass(frozen=True)
class Span:
    """A stage, placed in a run: it takes the run from `start` steps done to `stop`."""

    stage: Stage
    start: int
    stop: int
    schedule: optax.Schedule
    optimizer: optax.GradientTransformation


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
        settings = settings.with_defaults(demo=False)
        assert settings.recipe and settings.size
        model = get_model(settings.model)
        recipe = model.recipes[settings.recipe]
        known = {field.name for field in dataclasses.fields(model.net)}
        for name in set(_NET_OPTIONS) - known:
            if getattr(settings, name) != getattr(Settings, name):
                raise InputError(f"--{name} does not apply to {settings.model}. Leave it out.")
        options = {name: getattr(settings, name) for name in _NET_OPTIONS if name in known}
        needs_polarity = not recipe.invert_depth and not settings.depth_plus
        if settings.depth_plus:  # Its polarity is always known.
            recipe = dataclasses.replace(recipe, invert_depth=False)
        spec = Spec(settings.model, options, settings.size, needs_polarity, settings.depth_plus)
        return cls(settings, model, recipe, spec, model.net(**options))

    @property
    def roles(self) -> tuple[Role, ...]:
        """What every scene needs besides its photo."""
        return ("mask",) if self.spec.depth_plus else ("depth", "mask")

    def spans(self, samples: int) -> list[Span]:
        """Shares the steps among the stages by their epochs, with at least one for each."""
        stages = self.recipe.stages(self.net)
        epochs = list(itertools.accumulate(stage.epochs for stage in stages))
        total = self.settings.steps or epochs[-1] * math.ceil(samples / self.settings.batch)
        if total < len(stages):
            raise InputError(f"--steps must be at least {len(stages)}, one for each stage.")
        spans, start = [], 0
        for index, stage in enumerate(stages):
            latest = total - (len(stages) - 1 - index)
            stop = min(max(round(total * epochs[index] / epochs[-1]), start + 1), latest)
            schedule = stage.schedule(self.settings.learning_rate or self.recipe.rate, stop - start)
            spans.append(Span(stage, start, stop, schedule, stage.optimizer(schedule)))
            start = stop
        return spans
