"""BPGNet's modules on a frozen DINOv2, with a gate that rates the depth map."""

import chex
import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rgbd_jax.nets.dinov2 import DINOv2
from rgbd_jax.nets.fusion import FPM
from rgbd_jax.nets.guidance import AFE, CFE, GCA
from rgbd_jax.nets.layers import (
    Conv,
    ConvBlock,
    Prediction,
    SaliencyHead,
    from_patches,
    max_pool,
    resize_like,
    standardise,
    to_patches,
)

STRIDE = 28  # The levels have a cell for every 14, 7 and 4 pixels.
_FLAT = 1e-4  # Resizing leaves rounding errors in a constant.


@flax.struct.dataclass
class GatedPrediction(Prediction):
    """`gate` is the share of the depth features that was used: 0 for flat depth, 1 for all.

    `gate_logit` is the same before its sigmoid and without the rule for flat depth.
    """

    gate: Float[Array, " b"]
    gate_logit: Float[Array, " b"]


class DepthEncoder(nn.Module):
    """Features of depth at the three levels, finest first, guided by colour's coarse map."""

    width: int

    @nn.compact
    def __call__(
        self, depth: Float[Array, "b h w 1"], coarse: Float[Array, "b h/14 w/14 1"], *, train: bool
    ) -> list[Float[Array, "b _ _ _"]]:
        narrow, (batch, rows, columns, _) = max(self.width // 2, 1), coarse.shape
        fine = ConvBlock(narrow, 1, name="stem")(to_patches(_orient(depth), 4), train=train)
        fine = ConvBlock(narrow, name="fine")(fine, train=train)
        middle = resize_like(fine, jnp.zeros((batch, 2 * rows, 2 * columns, 0)))
        middle = ConvBlock(narrow, name="middle")(middle, train=train)
        middle = AFE(name="middle_afe")(middle, coarse, train=train)
        deep = ConvBlock(self.width, name="deep")(max_pool(middle), train=train)
        deep = GCA(narrow, name="gca")(deep, train=train)
        return [fine, middle, AFE(name="deep_afe")(deep, coarse, train=train)]


def _orient(depth: Float[Array, "b h w 1"]) -> Float[Array, "b h w 1"]:
    """Centres depth, and signs it so that the lower middle is high.

    Depth and its inverse thus give the same input, and the net learns to cope with the scenes in
    which that sign is not near = high.
    """
    rows, columns = (np.linspace(-1, 1, side, dtype=np.float32) for side in depth.shape[1:3])
    usual = np.exp(-3 * (rows[:, None] ** 2 + columns**2)) + 0.15 * rows[:, None]
    centred = depth - depth.mean((1, 2), keepdims=True)
    agreement = (centred * usual[..., None]).mean((1, 2), keepdims=True)
    return 4 * jnp.where(agreement < 0, -centred, centred)


class Gate(nn.Module):
    """A blind rating of depth: the logit of its belonging to this photo and being sound."""

    width: int

    @nn.compact
    def __call__(
        self, colour: Float[Array, "b h w _"], depth: Float[Array, "b h w _"], *, train: bool
    ) -> Float[Array, " b"]:
        both = ConvBlock(self.width, name="compare")(
            jnp.concatenate([colour, depth], -1), train=train
        )
        both = ConvBlock(self.width, name="gather")(max_pool(both), train=train)
        summary = jnp.concatenate([both.mean((1, 2)), both.max((1, 2))], -1)
        return nn.Dense(1, name="logit")(nn.relu(nn.Dense(self.width, name="hidden")(summary)))[
            :, 0
        ]


class BPGNetLite(nn.Module):
    """Colour leads, as in RGDNet, and depth takes part as far as the gate lets it.

    Inputs are in [0, 1], with sides that are multiples of 28. Depth may run either way, and flat
    depth stands for none. `features` is DINOv2's output if that is already known; the variables
    then have no `encoder`.
    """

    width: int = 64

    @nn.compact
    def __call__(
        self,
        rgb: Float[Array, "b h w 3"],
        depth: Float[Array, "b h w 1"],
        features: Float[Array, "b h/14 w/14 _"] | None = None,
        *,
        train: bool,
    ) -> GatedPrediction:
        chex.assert_shape(depth, (*rgb.shape[:-1], 1))
        if rgb.shape[1] % STRIDE or rgb.shape[2] % STRIDE:
            raise ValueError(f"Height and width must be multiples of {STRIDE}; got {rgb.shape}.")
        if features is None:
            features = jax.lax.stop_gradient(DINOv2(name="encoder")(rgb))
        wide, narrow, pixels = self.width, max(self.width // 2, 1), standardise(rgb)

        def block(name: str, width: int, x: Array, size: int = 3) -> Array:
            return ConvBlock(width, size, name=name)(x, train=train)

        # Colour alone: a coarse map, and what each token knows of its four quarters.
        tokens = block("tokens", 3 * wide, features, 1)
        deep = GCA(wide, name="gca")(block("deep", wide, tokens), train=train)
        maps = {"coarse": SaliencyHead(narrow, name="coarse")(deep, train=train)}
        quarters = from_patches(block("quarters", 4 * wide, tokens, 1), 2)
        middle = quarters + block("middle_stem", wide, to_patches(pixels, 7), 1)
        middle = block("middle", narrow, middle + resize_like(deep, middle))

        guides = DepthEncoder(wide, name="depth")(depth, nn.sigmoid(maps["coarse"]), train=train)
        gate_logit = Gate(narrow, name="gate")(middle, guides[1], train=train)
        gate = nn.sigmoid(gate_logit) * (depth.max((1, 2, 3)) - depth.min((1, 2, 3)) > _FLAT)
        scale = gate.astype(rgb.dtype)[:, None, None, None]
        fine_guide, middle_guide, deep_guide = (scale * guide for guide in guides)

        deep, maps["refined"] = CFE(name="deep_cfe")(deep, deep_guide, train=train)
        middle += resize_like(block("deep_out", narrow, deep), middle)
        middle, _ = CFE(name="middle_cfe")(middle, middle_guide, train=train)
        maps["side"] = FPM(name="fpm")(middle, middle_guide, train=train)

        # A correction for each pixel, from the edges of the photo and of the depth.
        fine = block("fine", narrow, block("fine_stem", narrow, to_patches(pixels, 4), 1))
        fine = block("merge", narrow, fine + fine_guide + resize_like(middle, fine))
        correction = Conv(16, 1, name="correction")(block("edges", narrow, fine))
        logits = resize_like(maps["side"], rgb) + from_patches(correction, 4)
        return GatedPrediction(logits, maps, gate, gate_logit)
