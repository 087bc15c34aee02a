"""From a config to the net that is trained, and to the stages of its run."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import optax

from rgbd_jax import backbones
from rgbd_jax._util.devices import activation_precision
from rgbd_jax.data.augmenting import Augment, chain, colour_jitter, crops
from rgbd_jax.data.discovery.names import Role
from rgbd_jax.errors import InputError, refuse
from rgbd_jax.models.base import Batch, KeyPath, Model, Recipe, Stage, as_prediction
from rgbd_jax.models.fields import (
    CODE,
    build,
    checked,
    defaults_of,
    is_plain,
    split_fields,
    values_of,
)
from rgbd_jax.models.importing import describe_failure
from rgbd_jax.models.optimisers import slowing
from rgbd_jax.models.pretraining import RANDOM
from rgbd_jax.models.registry import Choice, ModelLike, choose, with_depth_plus
from rgbd_jax.models.spec import Spec
from rgbd_jax.training.config import OPTIONS, TrainingConfig, option
from rgbd_jax.weights.files import Variables

DEFAULT_MODEL = "bpgnet"


def config_of(options: Mapping[str, Any]) -> TrainingConfig:
    """Returns merged options as a config, or raises InputError for a wrong type or value."""
    typed = dict(options)
    for name in typed.keys() - {"fields"}:
        value = checked(TrainingConfig, name, typed[name], as_text=False)
        typed[name] = list(value) if isinstance(value, tuple) else value
    config = TrainingConfig(**typed)
    config.check()
    return config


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
    """What a run will do. Its `config` has the defaults and all the model's fields filled in."""

    config: TrainingConfig
    model: Model
    recipe: Recipe
    spec: Spec
    net: nn.Module

    @classmethod
    def of(
        cls, config: TrainingConfig, model: ModelLike | None = None, *, demo: bool = False
    ) -> "Plan":
        """Builds the net and chooses the recipe, or raises InputError for an unusable setting.

        Args:
            config: The options.
            model: Replaces `config.model`.
            demo: Whether the defaults are those of the short demo.
        """
        choice = choose(model or config.model or DEFAULT_MODEL)
        model = with_depth_plus(choice.model) if config.depth_plus else choice.model
        name = config.recipe or next(iter(model.recipes))
        name = "fast" if demo and not config.recipe and "fast" in model.recipes else name
        if name not in model.recipes:
            raise InputError(
                f"{choice.name} has no recipe '{name}'. Choose from {', '.join(model.recipes)}."
            )
        recipe, (net, model) = model.recipes[name], _with_fields(choice, model, config)
        size, steps = model.demo if demo and not recipe.init else (model.size, None)
        model.check_size(size := config.size or size)
        options, code_fields = split_fields(net)
        spec = Spec(choice.name, options, size, recipe.needs_polarity, external=choice.external)
        spec = model.depth.describe(dataclasses.replace(spec, code_fields=code_fields))
        filled = dataclasses.replace(
            config,
            model=choice.address,
            recipe=name,
            size=size,
            batch=config.batch or recipe.batch,
            steps=config.steps or (None if config.epochs else steps),
            seed=config.seed or 0,
            backbone=model.pretraining.source(net, config.backbone),
            init=config.init or recipe.init,
            fields=values_of(model.depth) | options | code_fields,
        )
        plan = cls(filled, model, recipe, spec, net)
        plan._check(config)
        return plan

    def _check(self, given: TrainingConfig) -> None:
        """Tries the net on shapes alone, and refuses the options that would have no effect."""
        name = self.spec.model
        if self.spec.external or given.fields:
            _ = self.variable_shapes
        needless = []
        if given.backbone not in (None, RANDOM) and not self.model.pretraining.default:
            needless += ["backbone"] * (not self.backbone_paths)
        if given.freeze_backbone and not self.backbone_paths:
            needless.append("freeze_backbone")
        problems = [
            f"{option(each)} does not apply to {name}, which trains no backbone from "
            f"rgbd_jax.backbones. Leave it out. {_settings_of(name, self.config.fields)}"
            for each in needless
        ]
        if self.model.blank(self.spec).keys() - {"rgb", "depth"}:
            problems += [
                f"{option(each)} does not apply to {name}, whose inputs are computed once for each "
                "photo. Leave it out."
                for each in ("crop", "rotate", "jitter")
                if getattr(given, each)
            ]
        refuse(problems)

    @functools.cached_property
    def variable_shapes(self) -> Variables:
        """The shapes of the trained variables."""
        name, size = self.spec.model, self.spec.size
        try:
            out, variables = self.model.shapes(self.spec, self.net)
            batch = 2 if self.spec.external else 1  # A user's net is tried in prediction too.
            if self.spec.external:
                out = self.model.predicted_shapes(self.spec, self.net, variables, batch)
        except InputError:
            raise
        except Exception as error:  # A user's net can raise anything.
            raise InputError(
                f"{name} fails on inputs of {size}x{size}: {describe_failure(error)}\nIt is called "
                "as net(rgb, depth, train=...), with arrays of shape (batch, height, width, 3) and "
                "(batch, height, width, 1)."
            ) from error
        shape: tuple[int, ...] = getattr(as_prediction(out).logits, "shape", ())
        if len(shape) != 4 or (shape[0], shape[3]) != (batch, 1) or "params" not in variables:
            raise InputError(
                f"{name} must have parameters, and return logits of shape (batch, height, width, "
                f"1) or a rgbd_jax.nets.Prediction. For a batch of {batch} it returns {out}."
            )
        return variables

    @functools.cached_property
    def backbone_paths(self) -> list[KeyPath]:
        """Where the net's backbones are among its parameters."""
        return list(backbones.find(self.variable_shapes["params"]))

    def with_origins(self, exemplars: str | None) -> "Plan":
        """Notes in the spec the exemplars' fingerprint, and any backbone that stays outside."""
        spec = dataclasses.replace(self.spec, exemplars=exemplars)
        plan = dataclasses.replace(
            self, spec=self.model.pretraining.describe(spec, self.config.backbone)
        )
        vars(plan).update({k: v for k, v in vars(self).items() if k not in vars(plan)})  # Caches.
        return plan

    @property
    def roles(self) -> tuple[Role, ...]:
        """What every scene needs besides its photo."""
        return ("depth", "mask") if self.model.depth.required else ("mask",)

    @property
    def precision(self) -> str:
        """The precision of the activations."""
        return self.config.precision or activation_precision()

    @property
    def batch(self) -> int:
        """The number of scenes in a step."""
        return self.config.batch or self.recipe.batch

    @property
    def seed(self) -> int:
        """The seed of all that is random."""
        return self.config.seed or 0

    @property
    def augment(self) -> Augment:
        """The recipe's augmentation, followed by those that the options ask for."""
        config, augments = self.config, [self.recipe.augment]
        if config.crop or config.rotate:
            augments.append(crops(config.crop or 1, config.rotate or 0))
        return chain(*augments, *([colour_jitter(config.jitter)] if config.jitter else []))

    def spans(self, samples: int) -> list[Span]:
        """Shares the steps among the stages by their epochs, with at least one for each."""
        stages, epoch = self.recipe.stages(self.net), math.ceil(samples / self.batch)
        epochs = list(itertools.accumulate(stage.epochs for stage in stages))
        usual = self.recipe.steps or max(epochs[-1] * epoch, self.recipe.least_steps)
        total = self.config.steps or (self.config.epochs or 0) * epoch or usual
        if total < len(stages):
            raise InputError(f"--steps must be at least {len(stages)}, one for each stage.")
        spans, start = [], 0
        for index, stage in enumerate(stages):
            latest = total - (len(stages) - 1 - index)
            stop = min(max(round(total * epochs[index] / epochs[-1]), start + 1), latest)
            spans.append(self._span(stage, start, stop))
            start = stop
        return spans

    def _span(self, stage: Stage, start: int, stop: int) -> Span:
        schedule = stage.schedule(self.config.learning_rate or self.recipe.rate, stop - start)
        optimizer, frozen = stage.optimizer(schedule), stage.frozen
        rate = 1 if self.config.backbone == RANDOM else self.recipe.backbone_rate

        def in_backbone(path: KeyPath) -> bool:
            whole = (stage.part, *path) if stage.part else path
            return any(whole[: len(root)] == root for root in self.backbone_paths)

        if self.config.freeze_backbone or not rate:
            stage = dataclasses.replace(stage, frozen=lambda p: frozen(p) or in_backbone(p))
        elif rate != 1 and self.backbone_paths:
            optimizer = optax.chain(optimizer, slowing(rate, in_backbone))
        return Span(stage, start, stop, schedule, optimizer, stage.inputs or self.model.inputs)


def _with_fields(choice: Choice, model: Model, config: TrainingConfig) -> tuple[nn.Module, Model]:
    """Gives each setting to the net or to the source of depth, whichever has such a field."""
    of_net, of_depth = defaults_of(model.net) | dict(choice.fields), values_of(model.depth)
    known = of_depth | of_net
    refuse(
        f"'{name}' does not apply to {choice.name}. {_settings_of(choice.name, known)} The options "
        f"of training are {', '.join(OPTIONS[:-1])}."
        for name in config.fields
        if name not in known
    )
    code = split_fields(build(model.net, choice.fields))[1] if choice.fields else {}
    for name, value in config.fields.items():
        if isinstance(value, str) and value.startswith(CODE):
            if code.get(name) != value:  # A run's config has only a description of code.
                raise InputError(f"'{name}' is {value}. Give --model an instance with it.")
            continue
        kind, values = (model.net, of_net) if name in of_net else (type(model.depth), of_depth)
        values[name] = checked(kind, name, value)
        if not is_plain(values[name]):
            raise InputError(f"'{name}' is set to code. Give --model an instance that has it.")
    if "backbone" in of_net and config.backbone not in (None, RANDOM):
        of_net["backbone"] = _architecture(
            config, of_net["backbone"], defaults_of(model.net)["backbone"]
        )
    refuse(
        f"{choice.name} has no default for '{name}'. Give it one with --set {name}=VALUE."
        for name, value in of_net.items()
        if value is dataclasses.MISSING
    )
    try:
        net = build(model.net, of_net)
    except Exception as error:  # Its `__post_init__` can raise anything.
        raise InputError(f"{choice.name} cannot be built: {describe_failure(error)}") from error
    return net, dataclasses.replace(model, depth=dataclasses.replace(model.depth, **of_depth))


def _architecture(config: TrainingConfig, field: Any, default: Any) -> Any:
    """Returns the value of a net's field `backbone` that fits the weights of `--backbone`."""
    found = backbones.architecture_of(str(config.backbone))
    if "backbone" not in config.fields and field == default:
        return found
    if backbones.architecture_of(str(field)) != found:
        raise InputError(
            f"--backbone gives weights of {found}, and the field 'backbone' is set to {field}. "
            "Leave one of them out."
        )
    return field


def _settings_of(name: str, fields: Mapping[str, Any]) -> str:
    return f"The settings of {name} are {', '.join(fields) or 'none'}."
