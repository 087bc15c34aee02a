"""BPGNet's Fusion Prediction Module (section III-B of the paper)."""

from typing import Literal, get_args

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import Conv, ConvBlock, check_maps, recomputed

Fusion = Literal["add", "multiply", "weight", "fpm"]


class FPM(nn.Module):
    """Fuses colour and depth features into saliency logits (Eqs. 11-14).

    Attributes:
        fusion: `fpm` adds the common features (Eq. 13) to the selected ones (Eq. 12). The others
            are rows of Table II: `multiply` (Bi-M) keeps only the first, `weight` (Bi-W) only
            the second, and `add` (Bi-A) sums the inputs.
    """

    fusion: Fusion = "fpm"

    @nn.compact
    @recomputed
    def __call__(
        self, colour: Float[Array, "b h w c"], depth: Float[Array, "b h w c"], *, train: bool
    ) -> Float[Array, "b h w 1"]:
        check_maps(colour, depth)
        match self.fusion:
            case "add":
                fused = colour + depth
            case "multiply":
                fused = colour * depth
            case "weight":
                fused = self._select(colour, depth, train)
            case "fpm":
                fused = colour * depth + self._select(colour, depth, train)
            case _:
                raise ValueError(f"fusion must be one of {get_args(Fusion)}; got {self.fusion!r}.")
        return Conv(1, 1, name="logits")(fused)  # Eq. 14

    @nn.nowrap
    def _select(
        self, colour: Float[Array, "b h w c"], depth: Float[Array, "b h w c"], train: bool
    ) -> Float[Array, "b h w c"]:
        """Eqs. 11 and 12. The paper names the sigmoid of Eq. 11 twice; it is applied once."""
        width = colour.shape[-1]
        both = jnp.concatenate([colour, depth], -1)
        compressed = ConvBlock(max(width // 2, 1), 1, name="compress")(both, train=train)
        weights = nn.sigmoid(Conv(2 * width, name="weights")(compressed))
        return ConvBlock(width, name="select")(
            both * weights.mean((1, 2), keepdims=True), train=train
        )
