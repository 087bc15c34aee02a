"""The three modules of BPGNet's progressive guidance (section III-A of the paper)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import (
    ConvBlock,
    SaliencyHead,
    SqueezeExcite,
    check_maps,
    recomputed,
    resize_like,
)


class GCA(nn.Module):
    """Global Context Awareness (Fig. 4): four dilation rates that inform each other.

    On the way up, each dilated branch reads the reduced input plus the branch before it. On the
    way down, each scale is convolved with the one above it added. The four are concatenated,
    merged to the input's width and added to the input.
    """

    width: int = 128
    dilations: tuple[int, ...] = (3, 5, 7)

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"], *, train: bool) -> Float[Array, "b h w c"]:
        reduced = ConvBlock(self.width, name="reduce")(x, train=train)
        scales = [reduced]
        for k, dilation in enumerate(self.dilations):
            branch = ConvBlock(self.width, dilation=dilation, name=f"up_{k + 2}")
            scales.append(branch(reduced + scales[-1] if k else reduced, train=train))
        for k in reversed(range(len(self.dilations))):
            branch = ConvBlock(self.width, name=f"down_{k + 1}")
            scales[k] = branch(scales[k] + scales[k + 1], train=train)
        return x + ConvBlock(x.shape[-1], name="merge")(jnp.concatenate(scales, -1), train=train)


class AFE(nn.Module):
    """Auxiliary Feature Extraction (Eq. 5): x + SE(Conv3(Up(saliency) * x + x)).

    `saliency` is the other modality's coarse map, in [0, 1], at any size.
    """

    @nn.compact
    @recomputed
    def __call__(
        self, x: Float[Array, "b h w c"], saliency: Float[Array, "b _ _ 1"], *, train: bool
    ) -> Float[Array, "b h w c"]:
        check_maps(x, saliency)
        guided = resize_like(saliency, x) * x + x
        guided = ConvBlock(x.shape[-1], name="block")(guided, train=train)
        return x + SqueezeExcite(name="attention")(guided)


class CFE(nn.Module):
    """Cross-modality Feature Enhancement (Eqs. 6-9).

    Returns the enhanced primary features, and the logits of the refined map that guided them.
    """

    @nn.compact
    @recomputed
    def __call__(
        self, primary: Float[Array, "b h w c"], auxiliary: Float[Array, "b h w c"], *, train: bool
    ) -> tuple[Float[Array, "b h w c"], Float[Array, "b h w 1"]]:
        check_maps(primary, auxiliary)
        width = primary.shape[-1]
        refined = SaliencyHead(width, name="refined")(auxiliary, train=train)  # Eq. 6
        initial = nn.sigmoid(refined) * primary + primary  # Eq. 7
        final = initial + auxiliary  # Eq. 8
        final = ConvBlock(width, name="block")(final, train=train)
        return SqueezeExcite(name="attention")(final) + initial, refined  # Eq. 9
