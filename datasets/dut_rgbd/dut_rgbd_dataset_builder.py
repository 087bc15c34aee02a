"""`tfds build datasets/dut_rgbd --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.DutRgbd):
    __doc__ = builders.DutRgbd.__doc__
