"""The VGG-16 encoder (Simonyan and Zisserman, 2015) without its last pooling and dense layers."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from rgbd_jax.nets.layers import Conv, check_images, max_pool, recomputed, standardise

CHANNELS = (64, 128, 256, 512, 512)
CONVOLUTIONS = (2, 2, 3, 3, 3)
STRIDE = 16


class VGG16(nn.Module):
    """Returns the five blocks' features, at 1, 1/2, 1/4, 1/8 and 1/16 of the input's size.

    The input is in [0, 1], with three channels or with one that is copied to three. Any further
    channels go in as they are.
    `rgbd_jax.weights.vgg16_params` gives ImageNet values for the parameters.
    """

    channels: tuple[int, ...] = CHANNELS

    def setup(self) -> None:
        self.conv = {
            f"{level}_{index}": Conv(features, kernel_init=nn.initializers.he_normal(), relu=True)
            for level, (features, count) in enumerate(
                zip(self.channels, CONVOLUTIONS, strict=True), 1
            )
            for index in range(1, count + 1)
        }

    def __call__(self, x: Float[Array, "b h w _"]) -> list[Float[Array, "b _ _ _"]]:
        features = []
        for level in range(1, 6):
            features.append(x := self.block(level, x))
        return features

    def block(self, level: int, x: Float[Array, "b _ _ _"]) -> Float[Array, "b _ _ _"]:
        """Runs block 1 on an image, or block 2 to 5 on the features of the block before it."""
        return self._first_block(x) if level == 1 else self._convolutions(level, max_pool(x))

    @recomputed
    def _first_block(self, image: Float[Array, "b h w _"]) -> Float[Array, "b h w c"]:
        return self._convolutions(1, _standardise(image))

    def _convolutions(self, level: int, x: Float[Array, "b h w _"]) -> Float[Array, "b h w c"]:
        for index in range(1, CONVOLUTIONS[level - 1] + 1):
            x = self.conv[f"{level}_{index}"](x)
        return x


def scaled_channels(width: int) -> tuple[int, ...]:
    """Returns the channels of a VGG-16 whose first block has `width`."""
    return tuple(count * width // CHANNELS[0] for count in CHANNELS)


def _standardise(image: Float[Array, "b h w _"]) -> Float[Array, "b h w _"]:
    check_images(image[..., :3], STRIDE)
    return jnp.concatenate([standardise(image[..., :3]), image[..., 3:]], -1)
