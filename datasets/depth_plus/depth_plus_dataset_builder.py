"""`tfds build datasets/depth_plus [--config nlpr]`"""

from rgbd_jax.cli.tfds import FromCommandLine, sources_to_offer
from rgbd_jax.data.tfds import depth_plus


class Builder(FromCommandLine, depth_plus.DepthPlus):
    __doc__ = depth_plus.DepthPlus.__doc__
    BUILDER_CONFIGS = tuple(depth_plus.Source(name=name) for name in sources_to_offer())
