"""`tfds build datasets/sip --manual_dir DIR`"""

from rgbd_jax.cli.tfds import FromCommandLine
from rgbd_jax.data import builders


class Builder(FromCommandLine, builders.Sip):
    __doc__ = builders.Sip.__doc__
