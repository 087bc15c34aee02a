"""The small layers that every net is made of.

Parameters are float32. Each layer computes in the precision of its input, so a net runs in
bfloat16 when its inputs are bfloat16.
"""

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

# A normal distribution, as the paper asks, with the variance of PyTorch's default initialiser.
NORMAL = nn.initializers.variance_scaling(1 / 3, "fan_in", "normal")


@flax.struct.dataclass
class Prediction:
    """What a net returns.

    Attributes:
        logits: The saliency map before its sigmoid, at the size of the input.
        sides: The logits of every other supervised map, by name, each at its own size.
    """

    logits: Float[Array, "b h w 1"]
    sides: dict[str, Float[Array, "b _ _ 1"]]


class Conv(nn.Module):
    """A stride-1 convolution with a bias that keeps height and width."""

    features: int
    size: int = 3
    dilation: int = 1
    kernel_init: nn.initializers.Initializer = NORMAL

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w features"]:
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", self.kernel_init, shape).astype(x.dtype)
        bias = self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)
        return bias + jax.lax.conv_general_dilated(
            x,
            kernel,
            window_strides=(1, 1),
            padding="SAME",
            rhs_dilation=(self.dilation, self.dilation),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )


class ConvBlock(nn.Module):
    """Convolution, batch norm and ReLU: the paper's Conv3 wherever it is not a prediction."""

    features: int
    size: int = 3
    dilation: int = 1

    @nn.compact
    def __call__(
        self, x: Float[Array, "b h w c"], *, train: bool
    ) -> Float[Array, "b h w features"]:
        x = Conv(self.features, self.size, self.dilation, name="conv")(x)
        norm = nn.BatchNorm(not train, momentum=0.9, dtype=x.dtype, name="norm")
        return nn.relu(norm(x))


class SaliencyHead(nn.Module):
    """Conv1(Conv3(x)), the logits of the guiding maps in Eqs. 1 and 6."""

    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"], *, train: bool) -> Float[Array, "b h w 1"]:
        return Conv(1, 1, name="logits")(ConvBlock(self.width, name="block")(x, train=train))


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate computed from all channels' means (Hu et al., 2018)."""

    reduction: int = 16

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        channels = x.shape[-1]
        # The means are all positive and barely differ between images, so with a zero bias each
        # hidden unit starts dead half of the time, and one in sixteen 64-wide blocks entirely.
        squeeze = nn.Dense(
            max(channels // self.reduction, 1),
            kernel_init=NORMAL,
            bias_init=nn.initializers.ones,
            name="squeeze",
        )
        hidden = nn.relu(squeeze(x.mean((1, 2), dtype=jnp.float32, keepdims=True)))
        gate = nn.sigmoid(nn.Dense(channels, kernel_init=NORMAL, name="excite")(hidden))
        return x * gate.astype(x.dtype)


def resize_like(
    x: Float[Array, "b _ _ c"], like: Float[Array, "b h w _"]
) -> Float[Array, "b h w c"]:
    """Resizes bilinearly, as PyTorch does with `align_corners=False`."""
    return jax.image.resize(x, (*like.shape[:3], x.shape[3]), "bilinear", antialias=False)
