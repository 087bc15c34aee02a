"""`python train.py ...` is `rgbd-jax train ...`."""

import sys

from rgbd_jax.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
