"""The small layers that every net is made of.

Parameters are float32. Each layer computes in the precision of its input, so a net runs in
bfloat16 when its inputs are bfloat16.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax.errors import InputError
from rgbd_jax.nets import fast
from rgbd_jax.nets.convolution import convolve, convolve_gathered
from rgbd_jax.nets.meshes import keeping_batch
from rgbd_jax.nets.normalisation import EPSILON, MOMENTUM, NormReLU

# A normal distribution, as the paper asks, with the variance of PyTorch's default initialiser.
NORMAL = nn.initializers.variance_scaling(1 / 3, "fan_in", "normal")
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
_LARGE = 50_000  # Pixels in a batch.

Call = TypeVar("Call", bound=Callable[..., Any])


@flax.struct.dataclass
class Prediction:
    """What a net returns.

    Attributes:
        logits: The saliency map before its sigmoid, at the size of the input.
        sides: The logits of every other supervised map, by name, each at its own size.
    """

    logits: Float[Array, "b h w 1"]
    sides: dict[str, Float[Array, "b _ _ 1"]]


def check_maps(*maps: Array) -> None:
    """Raises ValueError unless these are batches of floating-point maps, of one length."""
    if any(x.ndim != 4 or x.shape[0] != maps[0].shape[0] for x in maps):
        raise ValueError(
            f"Expected shapes (batch, height, width, channels) with one batch size; got "
            f"{[x.shape for x in maps]}. Under vmap, each element needs a batch axis too."
        )
    if not all(jnp.issubdtype(x.dtype, jnp.floating) for x in maps):
        raise ValueError(
            "Expected floating-point maps, with images and masks in [0, 1]; got "
            f"{[x.dtype.name for x in maps]}."
        )


def check_images(images: Array, multiple: int) -> None:
    """Raises InputError unless these are grey or colour images whose sides `multiple` divides."""
    shape = images.shape
    if len(shape) != 4 or shape[3] not in (1, 3) or any(side % multiple for side in shape[1:3]):
        raise InputError(
            f"Expected images of shape (batch, height, width, 1 or 3) with height and width "
            f"multiples of {multiple}; got {shape}."
        )
    check_maps(images)


def recomputed(call: Call) -> Call:
    """Makes a method keep only its inputs for the gradient, on a CPU and where its maps are large.

    That costs BPGNet an eighth of a step's time, and saves it half of its memory.
    """

    @functools.wraps(call)
    def wrapper(module: nn.Module, x: Array, *others: Any, **options: Any) -> Any:
        run = functools.partial(call, **options)
        training = options.get("train", True) and not module.is_initializing()
        if training and fast.enabled() and math.prod(x.shape[:3]) >= _LARGE:
            return nn.remat(lambda *arguments: run(*arguments))(module, x, *others)
        return run(module, x, *others)

    return cast(Call, wrapper)


class Conv(nn.Module):
    """A convolution with a bias, padded so that at stride 1 it keeps height and width.

    With `gather`, as with a stride, it runs as `convolve_gathered`, which suits tiny maps.
    """

    features: int
    size: int = 3
    dilation: int = 1
    kernel_init: nn.initializers.Initializer = NORMAL
    relu: bool = False
    stride: int = 1
    gather: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b _ _ features"]:
        check_maps(x)
        shape = (self.size, self.size, x.shape[-1], self.features)
        kernel = self.param("kernel", self.kernel_init, shape)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        if self.stride > 1 or self.gather:
            return convolve_gathered(
                x, kernel, bias, stride=self.stride, dilation=self.dilation, relu=self.relu
            )
        return convolve(x, kernel, bias, dilation=self.dilation, relu=self.relu)


class Dense(nn.Module):
    """A dense layer that multiplies in its kernel's precision, and adds up in float32.

    A large frozen layer runs twice as fast on some devices once its kernel is bfloat16.
    """

    features: int
    kernel_init: nn.initializers.Initializer = NORMAL

    @nn.compact
    def __call__(self, x: Float[Array, "*b c"]) -> Float[Array, "*b features"]:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        rows = x.reshape(-1, x.shape[-1]).astype(kernel.dtype)
        product = jnp.dot(rows, kernel, preferred_element_type=jnp.float32) + bias
        return product.astype(x.dtype).reshape(*x.shape[:-1], -1)


class ConvBlock(nn.Module):
    """Convolution, batch norm and ReLU: the paper's Conv3 wherever it is not a prediction."""

    features: int
    size: int = 3
    dilation: int = 1
    stride: int = 1
    relu: bool = True
    gather: bool = False

    @nn.compact
    def __call__(
        self, x: Float[Array, "b h w c"], *, train: bool
    ) -> Float[Array, "b _ _ features"]:
        # `for_inference` folds the norm into the convolution, and drops its variables.
        folded = not self.is_initializing() and not self.has_variable("params", "norm")
        relu = folded and self.relu
        x = Conv(
            self.features,
            self.size,
            self.dilation,
            relu=relu,
            stride=self.stride,
            gather=self.gather,
            name="conv",
        )(x)
        if folded:
            return x
        if self.relu:
            return NormReLU(name="norm")(x, train=train)
        return nn.BatchNorm(
            not train, momentum=MOMENTUM, epsilon=EPSILON, dtype=x.dtype, name="norm"
        )(x)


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
    """Resizes `x` to the height and width of `like`."""
    return resize(x, *like.shape[1:3])


def resize(x: Float[Array, "b _ _ c"], height: int, width: int) -> Float[Array, "b height width c"]:
    """Resizes bilinearly, as PyTorch does with `align_corners=False`."""
    if (height, width) == x.shape[1:3]:
        return x
    if (height, width) == (2 * x.shape[1], 2 * x.shape[2]) and x.shape[3] > 1:
        return _double(_double(x, 2), 1)
    return jax.image.resize(x, (x.shape[0], height, width, x.shape[3]), "bilinear", antialias=False)


@functools.partial(jax.jit, static_argnums=1)
def _double(x: Float[Array, "b h w c"], axis: int) -> Float[Array, "b _ _ c"]:
    """Upsamples one axis by shifts, where `jax.image.resize` would transpose and multiply."""
    cut = functools.partial(jax.lax.slice_in_dim, x, axis=axis)
    before = jnp.concatenate([cut(0, 1), cut(0, -1)], axis)
    after = jnp.concatenate([cut(1, None), cut(-1, None)], axis)
    pairs = jnp.stack([0.75 * x + 0.25 * before, 0.75 * x + 0.25 * after], axis + 1)
    return jax.lax.collapse(pairs, axis, axis + 2)


def standardise(image: Float[Array, "b h w _"]) -> Float[Array, "b h w 3"]:
    """Applies ImageNet's mean and deviation to three channels, or to three copies of one."""
    check_maps(image)
    return ((jnp.asarray(image) - IMAGENET_MEAN) / IMAGENET_DEVIATION).astype(image.dtype)


@keeping_batch
def to_patches(x: Float[Array, "b h w c"], side: int) -> Float[Array, "b h/side w/side _"]:
    """Moves each square of pixels into the channels, by row, then column, then channel."""
    batch, height, width, channels = x.shape
    squares = x.reshape(batch, height // side, side, width // side, side * channels)
    return squares.swapaxes(2, 3).reshape(batch, height // side, width // side, -1)


@keeping_batch
def from_patches(x: Float[Array, "b h w _"], side: int) -> Float[Array, "b h*side w*side c"]:
    """Undoes `to_patches`."""
    batch, height, width, _ = x.shape
    squares = x.reshape(batch, height, width, side, -1).swapaxes(2, 3)
    return squares.reshape(batch, height * side, width * side, -1)


@keeping_batch
def max_pool(x: Float[Array, "b h w c"]) -> Float[Array, "b h/2 w/2 c"]:
    """Takes the maximum of each 2x2 square."""
    batch, height, width, channels = x.shape
    squares = x.reshape(batch, height // 2, 2, width // 2, 2, channels)
    largest = functools.partial(jnp.max, axis=(2, 4))
    # Its gradient would otherwise keep a second copy of `x`, as a mask.
    return (jax.checkpoint(largest) if fast.enabled() else largest)(squares)


def logit(saliency: Float[Array, "*shape"]) -> Float[Array, "*shape"]:
    """Undoes the sigmoid, and stays finite at 0 and 1."""
    return jax.scipy.special.logit(jnp.clip(saliency, 1e-6, 1 - 1e-6))
