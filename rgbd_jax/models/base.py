"""The terms in which a model describes itself to the one training loop."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import Prediction
from rgbd_jax.weights.files import Variables

Batch = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Stage:
    """A stretch of training with an optimiser of its own.

    Attributes:
        net: The module that runs.
        part: The key of that module's variables among the model's, or None if it is the model.
        epochs: Its length. `--steps` scales all stages alike.
        schedule: The learning rate, given the recipe's base rate and the stage's steps.
        optimizer: The optimiser, given that schedule.
    """

    name: str
    net: nn.Module
    part: str | None
    epochs: int
    loss: Callable[[Prediction, Float[Array, "b h w 1"]], Float[Array, ""]]
    schedule: Callable[[float, int], optax.Schedule]
    optimizer: Callable[[optax.Schedule], optax.GradientTransformation]


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A way to train a net. With `invert_depth`, the weights will need no polarity."""

    stages: Callable[[Any], list[Stage]]
    rate: float
    flip_vertically: bool
    invert_depth: bool


@dataclasses.dataclass(frozen=True)
class Model:
    """A net, how to start it from a backbone, and its recipes by name."""

    net: type[nn.Module]
    load_backbone: Callable[[Variables, str], Variables]
    recipes: Mapping[str, Recipe]


def inputs(batch: Batch, dtype: Any = jnp.float32) -> tuple[Array, Array]:
    """Returns the arguments of a net, from a batch of preprocessed examples."""
    return (batch["rgb"] / 255).astype(dtype), batch["depth"].astype(dtype)


def initial_variables(net: nn.Module, seed: int) -> Variables:
    """Returns random variables, without running the net."""
    rgb, depth = (jax.ShapeDtypeStruct((1, 16, 16, channels), jnp.float32) for channels in (3, 1))
    return dict(net.lazy_init(jax.random.key(seed, impl="rbg"), rgb, depth, train=False))


def variable_shapes(net: nn.Module) -> Variables:
    """Returns the shapes of a net's variables."""
    rgb, depth = jnp.empty((1, 16, 16, 3)), jnp.empty((1, 16, 16, 1))
    return dict(jax.eval_shape(lambda: net.init(jax.random.key(0), rgb, depth, train=False)))
