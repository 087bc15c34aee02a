"""BPGNet, and its halves RGDNet and DGRNet as models of their own."""

import functools
from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.data.augmenting import flips
from rgbd_jax.models.base import Batch, KeyPath, Model, Recipe, Stage
from rgbd_jax.models.optimisers import adamw, dropping, one_cycle, sgd
from rgbd_jax.nets.bpgnet import BPGNet
from rgbd_jax.nets.guidance_net import DGRNet, RGDNet
from rgbd_jax.nets.inference import for_inference
from rgbd_jax.nets.layers import Prediction
from rgbd_jax.nets.losses import supervised_loss
from rgbd_jax.weights.backbones import VGG16_REPOSITORY


def _loss(out: Prediction, batch: Batch) -> Float[Array, ""]:
    return supervised_loss(out, batch["mask"])


def _paper_stage(name: str, net: nn.Module, part: str | None, epochs: int, drop: int) -> Stage:
    optimizer = functools.partial(sgd, decay=5e-4)
    return Stage(name, net, part, epochs, _loss, dropping((drop, epochs)), optimizer)


def paper_stages(net: Any) -> list[Stage]:
    """Section III-C: each half for 70 epochs, and then the whole for 20."""
    pretraining = functools.partial(_paper_stage, epochs=70, drop=40)
    if not isinstance(net, BPGNet):
        return [pretraining(type(net).__name__.lower(), net, None)]
    return [
        *(pretraining(f"{part}net", net.half(part), part) for part in ("rgd", "dgr")),
        _paper_stage("joint", net, None, epochs=20, drop=15),
    ]


def fast_stages(net: nn.Module) -> list[Stage]:
    """Everything at once with AdamW, for one cycle of the rate."""
    optimizer = functools.partial(adamw, pretrained=_in_encoder)
    return [Stage("joint", net, None, 30, _loss, one_cycle, optimizer)]


def _in_encoder(path: KeyPath) -> bool:
    return any(key.endswith("_encoder") for key in path)


_RECIPES = {
    "paper": Recipe(
        stages=paper_stages, rate=5e-4, augment=flips(vertically=True), needs_polarity=True
    ),
    "fast": Recipe(
        stages=fast_stages, rate=1e-3, augment=flips(invert_depth=True), needs_polarity=False
    ),
}
BPGNET, RGDNET, DGRNET = (
    Model(net, _RECIPES, VGG16_REPOSITORY, simplify=for_inference)
    for net in (BPGNet, RGDNet, DGRNet)
)
