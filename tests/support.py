"""Small datasets on disk."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from rgbd_jax.data.synthetic.scenes import generate_scene

ROOT = Path(__file__).parents[1]
TINY = "--width 8 --size 32 --backbone random --no-gca --no-afe --no-cfe".split()  # noqa: SIM905


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def scene(seed):
    """Returns a 48x64 photo, 16-bit depth with near = dark, and a 0/255 mask."""
    frame = generate_scene(seed, size=64)
    return frame.rgb[8:56], frame.depth[8:56], frame.mask[8:56].astype(np.uint8) * 255


def invert(depth):
    return np.where(depth > 0, 5000 - depth, 0).astype(np.uint16)


def write_set(root, stems, names=("RGB/{}.jpg", "depth/{}.png", "GT/{}.png"), seed=0, near="dark"):
    for index, stem in enumerate(stems):
        rgb, depth, mask = scene(seed + index)
        depth = invert(depth) if near == "bright" else depth
        for name, pixels in zip(names, (rgb, depth, mask), strict=True):
            if name is not None:
                if pixels is depth and not name.lower().endswith(".png"):
                    pixels = (depth // 20).astype(np.uint8)
                save(root / name.format(stem), pixels)
    return root


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT, **options})


def imported_by(*arguments):
    """Runs a command in a new process, and returns the top-level packages that it imported."""
    code = "import sys; from rgbd_jax.cli.main import main\n"
    code += "assert main(sys.argv[1:]) == 0; print(*sys.modules)"
    done = python("-c", code, *arguments)
    assert done.returncode == 0, done.stderr
    return {name.split(".")[0] for name in done.stdout.splitlines()[-1].split()}
