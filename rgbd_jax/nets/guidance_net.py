"""RGDNet and DGRNet (Fig. 3): one structure, led by colour or by depth."""

from typing import ClassVar

import chex
import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.nets.guidance import AFE, CFE, GCA
from rgbd_jax.nets.layers import Conv, ConvBlock, Prediction, SaliencyHead, recomputed, resize_like
from rgbd_jax.nets.vgg import VGG16, scaled_channels

LEVELS = (1, 2, 3, 4, 5)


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
    """What RGDNet, DGRNet and BPGNet can be given.

    Attributes:
        gca, afe, cfe: The rows of Table II. Without CFE the two decoders are added. The coarse
            map exists if GCA or AFE does, and the refined maps if CFE does.
        width: Channels in the decoders. Every other layer scales with it, and the encoders are
            VGG-16's size at 64.
    """

    gca: bool = True
    afe: bool = True
    cfe: bool = True
    width: int = 64


class GuidanceNet(GuidanceOptions):
    """A primary encoder and decoder, guided by an auxiliary pair that it guides in turn.

    `logits` is S^1 of Eq. 10. The sides are `side_2` to `side_5` (Eq. 10), `coarse` (Eq. 1)
    and `refined_1` to `refined_5` (Eq. 6).
    """

    depth_leads: ClassVar[bool]

    def __call__(
        self, rgb: Float[Array, "b h w 3"], depth: Float[Array, "b h w 1"], *, train: bool
    ) -> Prediction:
        return self.enhance(rgb, depth, train=train)[1]

    @nn.compact
    def enhance(
        self, rgb: Float[Array, "b h w 3"], depth: Float[Array, "b h w 1"], *, train: bool
    ) -> tuple[Float[Array, "b h w width"], Prediction]:
        """Returns the enhanced primary features of level 1 as well as the maps."""
        chex.assert_shape(depth, (*rgb.shape[:-1], 1))
        leading, following = (depth, rgb) if self.depth_leads else (rgb, depth)
        channels = scaled_channels(self.width)
        maps = {}

        # Step 1: a coarse map from the leading modality (Eq. 1).
        primary = dict(zip(LEVELS, VGG16(channels, name="primary_encoder")(leading), strict=True))
        if self.gca:
            primary[5] = GCA(2 * self.width, name="gca")(primary[5], train=train)
        if self.gca or self.afe:
            maps["coarse"] = SaliencyHead(self.width, name="coarse")(primary[5], train=train)

        # Step 2: it guides the other modality's encoder (Eq. 2).
        encoder, auxiliary, x = VGG16(channels, name="auxiliary_encoder"), {}, following
        for level in LEVELS:
            x = encoder.block(level, x)
            if self.afe:
                x = AFE(name=f"afe_{level}")(x, nn.sigmoid(maps["coarse"]), train=train)
            auxiliary[level] = x

        # Step 3: whose decoder (Eq. 3) enhances the leading one's (Eqs. 4 and 10).
        enhanced = guide = None
        for level in reversed(LEVELS):
            decode = DecoderLevel(self.width, name=f"auxiliary_decoder_{level}")
            guide = decode(auxiliary[level], guide, train=train)
            decode = DecoderLevel(self.width, name=f"primary_decoder_{level}")
            x = decode(primary[level], enhanced, train=train)
            if self.cfe:
                enhanced, maps[f"refined_{level}"] = CFE(name=f"cfe_{level}")(x, guide, train=train)
            else:
                enhanced = x + guide
            maps[f"side_{level}"] = Conv(1, 1, name=f"side_{level}")(enhanced)
        assert enhanced is not None
        return enhanced, Prediction(maps.pop("side_1"), maps)


class RGDNet(GuidanceNet):
    """The RGB-Guidance-Depth network: colour is primary and depth auxiliary."""

    depth_leads = False


class DGRNet(GuidanceNet):
    """The Depth-Guidance-RGB network: depth is primary and colour auxiliary."""

    depth_leads = True
