"""The DINOv2 vision transformer (Oquab et al., 2023)."""

import cv2
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import Dense, standardise, to_patches
from rgbd_jax.nets.meshes import keeping_batch

PATCH = 14


class Block(nn.Module):
    """Attention and then an MLP, each normalised before and scaled after."""

    heads: int

    @nn.compact
    def __call__(self, x: Float[Array, "b n c"]) -> Float[Array, "b n c"]:
        batch, count, width = x.shape
        normed = nn.LayerNorm(name="attention_norm")(x)
        parts = Dense(3 * width, name="qkv")(normed).reshape(batch, count, 3, self.heads, -1)
        query, key, value = parts.transpose(2, 0, 3, 1, 4)
        weights = nn.softmax(query * query.shape[-1] ** -0.5 @ key.swapaxes(2, 3))
        attended = (weights @ value).swapaxes(1, 2).reshape(x.shape)
        scale = self.param("attention_scale", nn.initializers.ones, (width,))
        x += scale * Dense(width, name="projection")(attended)

        hidden = Dense(4 * width, name="expand")(nn.LayerNorm(name="mlp_norm")(x))
        scale = self.param("mlp_scale", nn.initializers.ones, (width,))
        return x + scale * Dense(width, name="contract")(nn.gelu(hidden, approximate=False))


class DINOv2(nn.Module):
    """Returns the normalised patch tokens after the blocks in `taps`, side by side.

    The input is in [0, 1], with sides that are multiples of 14. The defaults are those of
    `facebook/dinov2-small`, whose parameters `rgbd_jax.weights.dinov2_params` gives.

    Attributes:
        width: The number of channels in a token.
        taps: The numbers of the blocks whose tokens are returned, from 1.
        grid: The rows and columns of the stored positions, which each call resizes to fit its
            image. With None they are stored for the image given to `init`, and fit only that size.
    """

    width: int = 384
    taps: tuple[int, ...] = (6, 9, 12)
    grid: tuple[int, int] | None = None

    @nn.compact
    def __call__(self, rgb: Float[Array, "b h w 3"]) -> Float[Array, "b h/14 w/14 taps*width"]:
        patches = Dense(self.width, name="embedding")(to_patches(standardise(rgb), PATCH))
        start = nn.initializers.normal(0.02)
        grid = patches.shape[1:3]
        positions = self.param("positions", start, (*(self.grid or grid), self.width))
        patches += positions if self.grid is None else _bicubic(positions, *grid)
        summary = self.param("summary", start, (self.width,))
        x = _prepend(jax.lax.collapse(patches, 1, 3), summary)
        norm, tapped = nn.LayerNorm(name="norm"), []
        for index in range(1, max(self.taps) + 1):
            x = Block(max(self.width // 64, 1), name=f"block_{index}")(x)
            if index in self.taps:
                tapped.append(norm(x[:, 1:]).reshape(patches.shape))
        return jnp.concatenate(tapped, -1)


def _bicubic(x: Float[Array, "h w c"], rows: int, columns: int) -> Float[Array, "rows columns c"]:
    """Resizes with OpenCV's bicubic weights, which are PyTorch's. JAX's have another kernel."""
    down, across = (
        cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=cv2.INTER_CUBIC)
        for old, new in zip(x.shape[:2], (rows, columns), strict=True)
    )
    return jnp.einsum("jw,iwc->ijc", across, jnp.einsum("ih,hwc->iwc", down, x))


@keeping_batch
def _prepend(tokens: Float[Array, "b n c"], first: Float[Array, " c"]) -> Float[Array, "b n+1 c"]:
    return jnp.concatenate([jnp.broadcast_to(first, (tokens.shape[0], 1, *first.shape)), tokens], 1)
