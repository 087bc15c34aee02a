"""`tfds build datasets/rgbd135 --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Rgbd135):
    __doc__ = builders.Rgbd135.__doc__
