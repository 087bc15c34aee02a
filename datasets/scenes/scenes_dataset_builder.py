"""`tfds build datasets/scenes`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Scenes):
    __doc__ = builders.Scenes.__doc__
