"""`python -m rgbd_jax` is the `rgbd-jax` command."""

import sys

from rgbd_jax.cli.main import main

sys.exit(main())
