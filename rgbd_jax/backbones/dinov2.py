"""DINOv2 as a backbone, with a pyramid made from its tokens."""

from collections.abc import Collection, Mapping
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.backbones.base import Backbone, Between
from rgbd_jax.nets.dinov2 import PATCH, DINOv2
from rgbd_jax.nets.layers import resize
from rgbd_jax.weights.backbones import DINOV2_REPOSITORY, check_download, dinov2_params
from rgbd_jax.weights.files import Variables

_CELL = 8  # Pixels of the input along one side of a token.
_TAPS = (3, 6, 9, 12)
_PUBLISHED_GRID = (37, 37)


class DINOv2Backbone(Backbone):
    """Three levels made from the tokens of `nets.DINOv2`, without any further parameters.

    The image is enlarged by 14/8, so that there is a token for every 8 pixels. The finest level is
    the tokens of block 3, enlarged. The middle level is those of blocks 6, 9 and 12, side by side.
    The coarsest level is those of block 12, averaged in squares of four. The variables are the
    same at every image size.

    Attributes:
        width: The channels of a token: 384 for the default weights, and 768 for DINOv2's base.
    """

    width: int = DINOv2.width

    strides = (_CELL // 2, _CELL, 2 * _CELL)
    repository = DINOV2_REPOSITORY
    chained = False

    @property
    def widths(self) -> tuple[int, ...]:
        return self.width, 3 * self.width, self.width

    @nn.compact
    def _levels(
        self, x: Float[Array, "b h w _"], between: Between, train: bool
    ) -> list[Float[Array, "b _ _ _"]]:
        height, width = x.shape[1:3]
        transformer = DINOv2(self.width, _TAPS, _PUBLISHED_GRID)
        nn.share_scope(self, transformer)
        tokens = transformer(resize(x, height // _CELL * PATCH, width // _CELL * PATCH))
        early, later = jnp.split(tokens.astype(x.dtype), [self.width], -1)
        levels = zip((early, later, later[..., -self.width :]), self.strides, strict=True)
        return [
            between(index, resize(level, height // stride, width // stride))
            for index, (level, stride) in enumerate(levels)
        ]

    @classmethod
    def matches_params(cls, params: Mapping[str, Any]) -> bool:
        others = {"embedding", "positions", "summary", "norm"}
        blocks = {f"block_{index + 1}" for index in range(len(params) - len(others))}
        return params.keys() == others | blocks and "attention_scale" in params.get("block_1", ())

    @classmethod
    def matches_tensors(cls, names: Collection[str]) -> bool:
        return (
            "encoder.layer.11.layer_scale1.lambda1" in names
            and "encoder.layer.12.layer_scale1.lambda1" not in names
            and "embeddings.register_tokens" not in names
        )

    @classmethod
    def read(cls, source: str, params: Mapping[str, Any]) -> Variables:
        """Resizes the positions to the shape that they have in `params`."""
        check_download(source)
        layers = dinov2_params(params["positions"].shape[:2], source)
        return {"params": {name: layer for name, layer in layers.items() if name in params}}
