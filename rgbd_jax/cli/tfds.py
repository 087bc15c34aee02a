"""What the entry files in `datasets/` add to a builder for the `tfds` command."""

import sys
from typing import Any

from rgbd_jax.cli.messages import run_reporting


class FromCommandLine:
    """Ends a failed build with one message and our exit status, where TFDS shows a traceback."""

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Builds, or exits."""
        build = super().download_and_prepare  # type: ignore[misc]
        if status := run_reporting(lambda: build(**kwargs)):
            sys.exit(status)
