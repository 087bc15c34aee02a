"""What a plain Linen module gets, when it comes without a `Model` of its own."""

from typing import Any

import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.data.augmenting import flips
from rgbd_jax.models.base import Batch, Model, Recipe, Stage
from rgbd_jax.models.optimisers import adamw, one_cycle
from rgbd_jax.nets.layers import Prediction
from rgbd_jax.nets.losses import bce_iou_loss


def _loss(out: Prediction, batch: Batch) -> Float[Array, ""]:
    sides = (bce_iou_loss(logits, batch["mask"]) for logits in out.sides.values())
    return sum(sides, bce_iou_loss(out.logits, batch["mask"]))


def _stages(net: Any) -> list[Stage]:
    return [Stage("all", net, None, 30, _loss, one_cycle, adamw)]


DEFAULT_RECIPE = Recipe(
    stages=_stages,
    rate=2e-3,
    augment=flips(invert_depth=True),
    needs_polarity=False,
    batch=8,
    backbone_rate=0.05,
)


def plain_model(net: type[nn.Module]) -> Model:
    """Returns a model that trains a module by the default recipe, at any size."""
    return Model(net, {"fast": DEFAULT_RECIPE}, stride=1, demo=(64, 200))
