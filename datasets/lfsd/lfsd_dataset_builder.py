"""`tfds build datasets/lfsd --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Lfsd):
    __doc__ = builders.Lfsd.__doc__
