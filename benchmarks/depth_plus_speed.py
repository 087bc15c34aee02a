"""Times `rgbd-jax depth-plus` over a folder, beside a forward pass of BPGNet in PyTorch.

    python benchmarks/depth_plus_speed.py TRAIN PHOTOS [--baseline "PYTHON SCRIPT"]

TRAIN holds RGB, depth and GT. It is used whole, and with a tenth of its scenes. The baseline is a
command that prints a JSON object with `forward_s`.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import COMMAND, link, run

from rgbd_jax.data import open_splits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--baseline")
    parser.add_argument("--cache", type=Path, help="a folder in which to keep the databases")
    options = parser.parse_args()
    forward = None
    if options.baseline:
        forward = json.loads(subprocess.check_output(shlex.split(options.baseline)))["forward_s"]
        print(f"PyTorch's forward pass: {forward:.3f} s")
    photos = sorted(options.photos.iterdir())
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        cache = options.cache or root / "cache"
        for sample in open_splits(options.train)[0].samples[::10]:
            for path in map(Path, sample.files):
                link(path, root / "tenth" / path.parent.name / path.name)

        def seconds(source: Path, database: Path) -> float:
            shutil.rmtree(cache / "depth_plus", ignore_errors=True)  # So that each photo is new.
            arguments = ["depth-plus", source, "--database", database, "--out", root / "out"]
            return run(*COMMAND, *arguments, RGBD_JAX_CACHE=str(cache)).seconds

        for database in (root / "tenth", options.train):
            first, one = seconds(photos[0], database), seconds(photos[0], database)
            each = seconds(options.photos, database) / len(photos)
            ratio = f", {each / forward:.2f} of the forward pass" if forward else ""
            print(
                f"{database.name}: first photo with building {first:.1f} s, one photo {one:.1f} s, "
                f"{each:.3f} s a photo over {len(photos)}{ratio}"
            )


if __name__ == "__main__":
    main()
