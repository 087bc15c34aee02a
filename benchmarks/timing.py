"""Timing whole commands, start-up included."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

COMMAND = (sys.executable, "-m", "rgbd_jax")


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # The peak resident size.


def run(*arguments: str | Path, **environment: str) -> Usage:
    """Runs a command to its end, without its output."""
    start = time.perf_counter()
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return Usage(time.perf_counter() - start, usage.ru_maxrss / 1024)


def apart(job: Callable[..., Any], *arguments: Any) -> Any:
    """Runs a benchmark's function in a new process, so that none holds another's memory."""
    module = Path(job.__code__.co_filename).stem
    code = f"import json, {module}; print(json.dumps({module}.{job.__name__}(*{arguments!r})))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    return json.loads(output.splitlines()[-1])


def save_scene(folder: Path, stem: str, parts: Sequence[np.ndarray]) -> None:
    """Writes a photo, its depth and its mask."""
    for name, pixels in zip(("RGB/{}.jpg", "depth/{}.png", "GT/{}.png"), parts, strict=True):
        (path := folder / name.format(stem)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(path)


def link(source: Path, target: Path) -> None:
    """Stands a file in another place without copying it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.symlink_to(source.resolve())
