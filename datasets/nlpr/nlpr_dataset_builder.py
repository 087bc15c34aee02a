"""`tfds build datasets/nlpr --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Nlpr):
    __doc__ = builders.Nlpr.__doc__
