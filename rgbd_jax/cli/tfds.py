"""What the entry files in `datasets/` add to a builder for the `tfds` command."""

import argparse
import sys
from pathlib import Path
from typing import Any

from rgbd_jax.cli.messages import run_reporting
from rgbd_jax.data.tfds import builds


class FromCommandLine:
    """Ends a failed build with one message and our exit status, where TFDS shows a traceback."""

    def download_and_prepare(self, **kwargs: Any) -> None:
        """Builds, or exits."""
        build = super().download_and_prepare  # type: ignore[misc]
        if status := run_reporting(lambda: build(**kwargs)):
            sys.exit(status)


def sources_to_offer() -> list[str]:
    """Returns the configs of `depth_plus`. Without --config TFDS builds all, so only built sets."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--data_dir", type=Path)
    parser.add_argument("--config", "-c")
    options = parser.parse_known_args()[0]
    ready = [
        name.replace("/", ".")
        for name in builds.names(options.data_dir and options.data_dir.expanduser())
    ]
    ready = [name for name in ready if not name.startswith("depth_plus")]
    if options.config and not options.config.startswith("{"):
        if "/" in options.config:
            print(
                f"Error: write that --config as {options.config.replace('/', '.')}.",
                file=sys.stderr,
            )
            sys.exit(2)
        return [options.config]  # The builder says so if no such set is built.
    return ready if ready and not options.config else list(builds.SOURCES)
