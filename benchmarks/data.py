"""Times `tfds build` and `rgbd-jax audit` on a dataset, and on ten copies of it.

    python benchmarks/data.py DIR

DIR holds `train` and `test`, each with RGB, depth and GT. This needs the `tfds` extra.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import COMMAND, link, run

TFDS = Path(sys.executable).with_name("tfds")
BUILDER = Path(__file__).parents[1] / "datasets" / "rgbd_folder"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    source = parser.parse_args().folder
    print(f"start-up of tfds: {run(TFDS, '--version').seconds:.1f} s")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            for path in source.glob("*/*/*"):
                for copy in range(copies):
                    link(
                        path, root / "set" / path.parent.relative_to(source) / f"{copy}_{path.name}"
                    )
            build = run(
                TFDS, "build", BUILDER, "--manual_dir", root / "set", "--data_dir", root / "built"
            )
            audit = run(*COMMAND, "audit", root / "set", "--out", root / "audit")
            count = len(list(root.glob("set/*/RGB/*")))
            for name, usage in (("build", build), ("audit", audit)):
                print(f"{name}, {count} scenes: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
