"""Image-level deep saliency fusion (section V-A of the 2020 paper)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from rgbd_jax.nets import regions
from rgbd_jax.nets.layers import Conv, ConvBlock, Prediction, from_patches, logit, to_patches
from rgbd_jax.nets.meshes import keeping_batch

COLOUR_CUES = 3


class IDSF(nn.Module):
    """SW{dec[con(cues)]} of Eqs. 16 and 17: four convolutions down and four deconvolutions up.

    `cues` holds the three contrasts of colour, and then three for each depth map: six channels for
    one, nine for Depth and Depth+. The same weights fuse each map's cues with colour's. The sides
    `raw` and `weighted` have a channel for each depth map, before and after spatial weighting, and
    `logits` is the first of `weighted`.

    `labels` and `weighting` come from `transfer.describe_scene`; without them SW is left out.
    """

    width: int = 64

    @nn.compact
    def __call__(
        self,
        cues: Float[Array, "b h w 3+3*maps"],
        labels: Int[Array, "b h w scales"] | None = None,
        weighting: Float[Array, "b slots slots"] | None = None,
        *,
        train: bool,
    ) -> Prediction:
        _, height, width, channels = cues.shape
        if channels < 6 or channels % 3 or height % 16 or width % 16:
            raise ValueError(
                f"Expected 6, 9 or more cue maps with sides in multiples of 16; got {cues.shape}."
            )
        colour, *depths = jnp.split(cues, channels // COLOUR_CUES, -1)
        x = jnp.stack([jnp.concatenate([colour, depth], -1) for depth in depths], 1)
        x = jax.lax.collapse(x, 0, 2)

        # Stride 2 is a convolution over 2x2 patches, and its transpose one that gives them.
        widths, skips = (max(self.width // 2, 1), self.width, self.width, 2 * self.width), []
        for level, features in enumerate(widths, 1):
            layer = ConvBlock(features, 1 if level == 1 else 3, name=f"con_{level}")
            skips.append(x := layer(to_patches(x, 2), train=train))
        for level, skip in enumerate(skips[-2::-1], 1):
            layer = ConvBlock(4 * skip.shape[-1], name=f"dec_{level}")
            x = from_patches(layer(x, train=train), 2) + skip
        raw = from_patches(Conv(4, 1, name="dec_4")(x), 2).astype(jnp.float32)
        weighted = raw = _as_channels(raw, len(depths))

        if labels is not None and weighting is not None:
            weighted = logit(_weight(nn.sigmoid(raw), labels, weighting))
        return Prediction(weighted[..., :1], {"raw": raw, "weighted": weighted})


@keeping_batch
def _as_channels(maps: Float[Array, "b*count h w 1"], count: int) -> Float[Array, "b h w count"]:
    return jnp.moveaxis(maps.reshape(-1, count, *maps.shape[1:3]), 1, -1)


@keeping_batch
@jax.vmap
def _weight(saliency: Array, labels: Array, weighting: Array) -> Array:
    values = regions.average(saliency, labels, len(weighting))
    return regions.paint(weighting.astype(jnp.float32) @ values, labels)
