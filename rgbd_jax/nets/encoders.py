"""How RGDNet and DGRNet get their levels of features from any backbone.

The functions here create modules, so they must be called within a compact method.
"""

from collections.abc import Callable

import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.backbones.base import Backbone
from rgbd_jax.backbones.registry import backbone_class
from rgbd_jax.backbones.vgg import VGG16Backbone
from rgbd_jax.nets.layers import Conv, ConvBlock, standardise, to_patches
from rgbd_jax.nets.vgg import scaled_channels

Guide = Callable[[Float[Array, "b h w c"]], Float[Array, "b h w c"]]
_FINEST = 2  # The stride of the first level, with any backbone but VGG-16.


def encode(
    image: Float[Array, "b h w _"],
    architecture: str,
    width: int,
    role: str,
    make_guide: Callable[[int], Guide] | None = None,
    *,
    train: bool,
) -> list[Float[Array, "b _ _ _"]]:
    """Runs one of a net's two encoders.

    VGG-16 is used as in the paper. Any other backbone keeps its pretrained size whatever `width`
    is, and new layers beside it adapt its levels to the decoders.

    Args:
        image: Colour or depth, in [0, 1].
        architecture: The backbone's name.
        width: The number of channels in the decoders.
        role: The prefix of the modules' names. The backbone is `<role>_encoder`.
        make_guide: Creates the AFE of a level, given that level's number from 1.
        train: Whether batch norm uses the batch's statistics.

    Returns:
        The features for the decoder, finest first.
    """
    kind, name = backbone_class(architecture), f"{role}_encoder"
    if kind is not VGG16Backbone:
        return _adapted(image, kind(name=name), width, role, make_guide, train)
    encoder = VGG16Backbone(scaled_channels(width), name=name)
    if make_guide is None:
        return encoder(image, train=train)
    guides = [make_guide(index + 1) for index in range(len(encoder.strides))]
    return encoder(image, train=train, between=lambda index, x: guides[index](x))


def _adapted(
    image: Float[Array, "b h w _"],
    encoder: Backbone,
    width: int,
    role: str,
    make_guide: Callable[[int], Guide] | None,
    train: bool,
) -> list[Float[Array, "b _ _ _"]]:
    """Narrows each level before it is guided, and adds a level of detail if there is none."""
    first = 2 if encoder.strides[0] > _FINEST else 1
    adapters = [
        Adapter(width if stride <= 4 else 2 * width, name=f"{role}_adapter_{level}")
        for level, stride in enumerate(encoder.strides, first)
    ]
    guides = [make_guide(first + index) if make_guide else None for index in range(len(adapters))]
    levels = []

    def adapt(index: int, x: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
        feeds_next = encoder.chained and index < len(adapters) - 1
        narrow, x = adapters[index](x, guides[index], feeds_next=feeds_next, train=train)
        levels.append(narrow)
        return x

    encoder(image, train=train, between=adapt)
    if first == 1:
        return levels
    pixels = to_patches(standardise(image), _FINEST)
    detail = ConvBlock(width, 1, name=f"{role}_detail")(pixels, train=train)
    return [make_guide(1)(detail) if make_guide else detail, *levels]


class Adapter(nn.Module):
    """Narrows one level of a backbone with a 1x1 convolution, and guides it at that width.

    The call returns the narrow features, and the wide ones for the backbone's next level. With
    `feeds_next`, the guide's change is widened and added to the latter. That layer starts at zero,
    so a new net's backbone computes exactly what it was pretrained to.
    """

    features: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "b h w c"], guide: Guide | None, *, feeds_next: bool, train: bool
    ) -> tuple[Float[Array, "b h w features"], Float[Array, "b h w c"]]:
        narrow = ConvBlock(self.features, 1, name="narrow")(x, train=train)
        if guide is None:
            return narrow, x
        guided = guide(narrow)
        if feeds_next:
            widen = Conv(x.shape[-1], 1, kernel_init=nn.initializers.zeros, name="widen")
            x = x + widen(guided - narrow)
        return guided, x
