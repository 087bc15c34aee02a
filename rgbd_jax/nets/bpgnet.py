"""The Bi-directional Progressive Guidance Network (Algorithm 1 of the paper)."""

import flax.linen as nn
from jaxtyping import Array, Float

from rgbd_jax.nets.fusion import FPM, Fusion
from rgbd_jax.nets.guidance_net import DGRNet, GuidanceOptions, RGDNet
from rgbd_jax.nets.layers import Prediction


class BPGNet(GuidanceOptions):
    """RGDNet and DGRNet, fused by FPM.

    Colour and depth are in [0, 1], depth with near = high, and their height and width are
    multiples of 16. `logits` is S_pre of Eq. 14. The 22 sides are each half's 11 maps:
    `rgd/side_1`, `dgr/coarse` and so on. The variables under `rgd` and `dgr` are those of an
    RGDNet and a DGRNet.
    """

    fusion: Fusion = "fpm"

    @nn.compact
    def __call__(
        self, rgb: Float[Array, "b h w 3"], depth: Float[Array, "b h w 1"], *, train: bool
    ) -> Prediction:
        features = []
        sides: dict[str, Array] = {}
        for name, half in (("rgd", RGDNet), ("dgr", DGRNet)):
            net = half(self.gca, self.afe, self.cfe, self.width, name=name)
            enhanced, out = net.enhance(rgb, depth, train=train)
            features.append(enhanced)
            maps = {"side_1": out.logits, **out.sides}
            sides |= {f"{name}/{key}": logits for key, logits in maps.items()}
        return Prediction(FPM(self.fusion, name="fpm")(*features, train=train), sides)
