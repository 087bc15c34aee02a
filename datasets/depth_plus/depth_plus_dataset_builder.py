"""`tfds build datasets/depth_plus [--config nlpr]`"""

from rgbd_jax.cli.tfds import FromCommandLine, sources_to_offer
from rgbd_jax.data import depth_plus_builder


class Builder(FromCommandLine, depth_plus_builder.DepthPlus):
    __doc__ = depth_plus_builder.DepthPlus.__doc__
    BUILDER_CONFIGS = tuple(depth_plus_builder.Source(name=name) for name in sources_to_offer())
