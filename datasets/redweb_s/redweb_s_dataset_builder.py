"""`tfds build datasets/redweb_s --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.RedwebS):
    __doc__ = builders.RedwebS.__doc__
