"""BPGNet, and its halves RGDNet and DGRNet as models of their own."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import traverse_util

from rgbd_jax.errors import InputError
from rgbd_jax.models.base import Model, Recipe, Stage
from rgbd_jax.nets.bpgnet import BPGNet
from rgbd_jax.nets.guidance_net import DGRNet, RGDNet
from rgbd_jax.nets.losses import supervised_loss
from rgbd_jax.weights.backbones import vgg16_params
from rgbd_jax.weights.files import Variables

ENCODER_RATE = 0.05  # Of the rate of the new layers, in the recipe `fast`.


def sgd(schedule: optax.Schedule) -> optax.GradientTransformation:
    """The paper's optimiser. As in PyTorch, weight decay is added to the gradient."""
    return optax.chain(optax.add_decayed_weights(5e-4), optax.sgd(schedule, momentum=0.9))


def _paper_stage(name: str, net: nn.Module, part: str | None, epochs: int, drop: int) -> Stage:
    def schedule(rate: float, steps: int) -> optax.Schedule:
        return optax.piecewise_constant_schedule(rate, {-(-steps * drop // epochs): 0.1})

    return Stage(name, net, part, epochs, supervised_loss, schedule, sgd)


def paper_stages(net: Any) -> list[Stage]:
    """Section III-C: each half for 70 epochs, and then the whole for 20."""
    pretraining = functools.partial(_paper_stage, epochs=70, drop=40)
    if not isinstance(net, BPGNet):
        return [pretraining(type(net).__name__.lower(), net, None)]
    halves = {"rgd": RGDNet, "dgr": DGRNet}
    return [
        *(
            pretraining(f"{part}net", half(net.gca, net.afe, net.cfe, net.width), part)
            for part, half in halves.items()
        ),
        _paper_stage("joint", net, None, epochs=20, drop=15),
    ]


def _one_cycle(rate: float, steps: int) -> optax.Schedule:
    return optax.warmup_cosine_decay_schedule(rate / 25, rate, steps // 10, steps, rate / 1000)


def _adamw(schedule: optax.Schedule) -> optax.GradientTransformation:
    def encoders(params: Variables) -> Any:
        return traverse_util.path_aware_map(lambda path, _: _encoder_key(path) is not None, params)

    slower = optax.masked(optax.scale(ENCODER_RATE), encoders)
    return optax.chain(optax.adamw(schedule, weight_decay=1e-2), slower)


def fast_stages(net: nn.Module) -> list[Stage]:
    """Everything at once with AdamW, for one cycle of the rate."""
    return [Stage("joint", net, None, 30, supervised_loss, _one_cycle, _adamw)]


def _encoder_key(path: tuple[Any, ...]) -> tuple[str, ...] | None:
    """Returns a parameter's path within its VGG-16, or None if it is in none."""
    return path[-2:] if len(path) > 2 and path[-3].endswith("_encoder") else None


def load_encoders(variables: Variables, backbone: str) -> Variables:
    """Gives each VGG-16 encoder its own copy of the backbone's weights."""
    pretrained = traverse_util.flatten_dict(vgg16_params(backbone))

    def replace(path: tuple[Any, ...], value: jax.Array) -> jax.Array:
        if (key := _encoder_key(path)) is None:
            return value
        if pretrained[key].shape != value.shape:
            raise InputError(
                f"{backbone} does not fit: its {'/'.join(key)} is {pretrained[key].shape} and the "
                f"net's {value.shape}. Leave --width at 64, or pass --backbone random."
            )
        return jnp.array(pretrained[key])

    return {**variables, "params": traverse_util.path_aware_map(replace, variables["params"])}


_RECIPES = {
    "paper": Recipe(paper_stages, rate=5e-4, flip_vertically=True, invert_depth=False),
    "fast": Recipe(fast_stages, rate=1e-3, flip_vertically=False, invert_depth=True),
}
BPGNET, RGDNET, DGRNET = (Model(net, load_encoders, _RECIPES) for net in (BPGNet, RGDNet, DGRNet))
