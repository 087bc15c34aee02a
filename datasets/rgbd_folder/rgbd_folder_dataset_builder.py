"""`tfds build datasets/rgbd_folder --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.RgbdFolder):
    __doc__ = builders.RgbdFolder.__doc__
