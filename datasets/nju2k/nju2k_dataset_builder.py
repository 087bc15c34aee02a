"""`tfds build datasets/nju2k --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Nju2k):
    __doc__ = builders.Nju2k.__doc__
