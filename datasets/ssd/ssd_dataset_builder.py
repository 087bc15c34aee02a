"""`tfds build datasets/ssd --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Ssd):
    __doc__ = builders.Ssd.__doc__
