"""`tfds build datasets/stere --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Stere):
    __doc__ = builders.Stere.__doc__
