"""RGDNet and DGRNet (Fig. 3): one structure, led by colour or by depth."""

import functools
from collections.abc import Callable
from typing import ClassVar

import chex
import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.errors import InputError
from rgbd_jax.nets.encoders import Guide, encode
from rgbd_jax.nets.guidance import AFE, CFE, GCA
from rgbd_jax.nets.layers import Conv, ConvBlock, Prediction, SaliencyHead, recomputed, resize_like

ModuleFactory = Callable[..., nn.Module]


def build(factory: ModuleFactory, field: str, *, name: str) -> nn.Module:
    """Creates the module that a user gave in place of one of the paper's.

    Args:
        factory: A module class, or any callable that takes `name` and returns a module.
        field: The field that held it, for the error message.
        name: The module's name.

    Returns:
        The module, as a child of the one whose compact method is running.
    """
    if isinstance(factory, nn.Module) or not callable(factory):
        raise InputError(
            f"{field} was given an instance of {type(factory).__name__}, but it needs a module "
            f"class. Pass {field}=MyModule, or functools.partial(MyModule, ...) to set its fields."
        )
    return factory(name=name)


class DecoderLevel(nn.Module):
    """Eq. 3: DB(Conv3(encoded) + Up(deeper)), or Conv3(encoded) alone at the deepest level."""

    width: int

    @nn.compact
    @recomputed
    def __call__(
        self,
        encoded: Float[Array, "b h w c"],
        deeper: Float[Array, "b h/2 w/2 width"] | None,
        *,
        train: bool,
    ) -> Float[Array, "b h w width"]:
        x = ConvBlock(self.width, name="skip")(encoded, train=train)
        if deeper is None:
            return x
        x = x + resize_like(deeper, x)
        for index in (1, 2, 3):
            x = ConvBlock(self.width, name=f"block_{index}")(x, train=train)
        return x


class GuidanceOptions(nn.Module):
    """The fields that RGDNet, DGRNet and BPGNet share.

    Each of `gca`, `afe` and `cfe` is True for the paper's module, False for none (the rows of
    Table II), or a module class that takes its place and is called like it.

    Attributes:
        gca: Global Context Awareness. The coarse map exists if GCA or AFE does.
        afe: Auxiliary Feature Extraction.
        cfe: Cross-modality Feature Enhancement. Without it the two decoders are added, and there
            are no refined maps.
        width: The number of channels in the decoders. Every other new layer scales with it. So
            does VGG-16, whose pretrained weights fit at 64; the other backbones keep their size.
    """

    gca: bool | ModuleFactory = True
    afe: bool | ModuleFactory = True
    cfe: bool | ModuleFactory = True
    width: int = 64


class GuidanceNet(GuidanceOptions):
    """A primary encoder and decoder, guided by an auxiliary pair that it guides in turn.

    The result's `logits` is S^1 of Eq. 10. Its sides are `side_2` to `side_5` (Eq. 10), `coarse`
    (Eq. 1) and `refined_1` to `refined_5` (Eq. 6). On DINOv2 there are four levels, not five.

    Attributes:
        backbone: The architecture of the two encoders, a key of `backbones.ARCHITECTURES`.
    """

    backbone: str = "vgg16"

    depth_leads: ClassVar[bool]

    def __call__(
        self, rgb: Float[Array, "b h w 3"], depth: Float[Array, "b h w 1"], *, train: bool
    ) -> Prediction:
        return self.enhance(rgb, depth, train=train)[1]

    @nn.compact
    def enhance(
        self, rgb: Float[Array, "b h w 3"], depth: Float[Array, "b h w 1"], *, train: bool
    ) -> tuple[Float[Array, "b _ _ width"], Prediction]:
        """Runs the net, and also returns the features that BPGNet fuses.

        Args:
            rgb: Colour in [0, 1].
            depth: Depth in [0, 1], with near = high.
            train: Whether batch norm uses the batch's statistics and updates its own.

        Returns:
            The enhanced primary features of level 1, and the maps. The features have the input's
                size on VGG-16, and half of it on the other backbones.
        """
        chex.assert_shape(depth, (*rgb.shape[:-1], 1))
        leading, following = (depth, rgb) if self.depth_leads else (rgb, depth)
        maps = {}

        # Step 1: a coarse map from the leading modality (Eq. 1).
        primary = encode(leading, self.backbone, self.width, "primary", train=train)
        if self.gca:
            gca = self._module("gca", functools.partial(GCA, 2 * self.width), "gca")
            primary[-1] = gca(primary[-1], train=train)
        if self.gca or self.afe:
            maps["coarse"] = SaliencyHead(self.width, name="coarse")(primary[-1], train=train)

        # Step 2: it guides the other modality's encoder (Eq. 2).
        def make_guide(level: int) -> Guide:
            afe = self._module("afe", AFE, f"afe_{level}")
            return lambda x: afe(x, nn.sigmoid(maps["coarse"]), train=train)

        guides = make_guide if self.afe else None
        auxiliary = encode(following, self.backbone, self.width, "auxiliary", guides, train=train)

        # Step 3: whose decoder (Eq. 3) enhances the leading one's (Eqs. 4 and 10).
        enhanced = guide = None
        for level in range(len(primary), 0, -1):
            decode = DecoderLevel(self.width, name=f"auxiliary_decoder_{level}")
            guide = decode(auxiliary[level - 1], guide, train=train)
            decode = DecoderLevel(self.width, name=f"primary_decoder_{level}")
            x = decode(primary[level - 1], enhanced, train=train)
            if self.cfe:
                cfe = self._module("cfe", CFE, f"cfe_{level}")
                enhanced, maps[f"refined_{level}"] = cfe(x, guide, train=train)
            else:
                enhanced = x + guide
            maps[f"side_{level}"] = Conv(1, 1, name=f"side_{level}")(enhanced)
        assert enhanced is not None
        return enhanced, Prediction(resize_like(maps.pop("side_1"), rgb), maps)

    @nn.nowrap
    def _module(self, field: str, usual: ModuleFactory, name: str) -> nn.Module:
        """Creates the paper's module, or the one that `field` holds in its place."""
        chosen = getattr(self, field)
        return build(usual if isinstance(chosen, int) else chosen, field, name=name)


class RGDNet(GuidanceNet):
    """The RGB-Guidance-Depth network: colour is primary and depth auxiliary."""

    depth_leads = False


class DGRNet(GuidanceNet):
    """The Depth-Guidance-RGB network: depth is primary and colour auxiliary."""

    depth_leads = True
