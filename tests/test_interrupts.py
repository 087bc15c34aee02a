"""Ctrl-C, as a real signal."""

import signal
import subprocess
import sys
import time

import pytest

from tests.support import ROOT, TINY, python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it sends POSIX signals")

# A shell starts background jobs with SIGINT ignored, and their children would inherit that.
PRELUDE = """
import os, signal, sys, traceback
from rgbd_jax.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
"""
AT_FIRST_FILE = """
keys = [signal.SIGINT]
def press(event, _):
    if event == "open" and keys:
        if any(frame.f_code.co_name == "command" for frame, _ in traceback.walk_stack(None)):
            os.kill(os.getpid(), keys.pop())
sys.addaudithook(press)
"""


@pytest.mark.parametrize(
    "command",
    [
        "train",
        "ablate",
        "predict a",
        "eval --pred a --gt a",
        "export",
        "audit a",
        "depth-plus a --database a",
    ],
)
def test_every_command_says_that_it_stopped(command, tmp_path):
    code = f"{PRELUDE}{AT_FIRST_FILE}sys.exit(main())"
    done = python("-c", code, *command.split(), "--out", tmp_path / "out")
    assert (done.returncode, done.stderr) == (130, "Stopped.\n")


def test_training_says_what_it_saved(dataset, tmp_path):
    options = [*TINY, "--model", "rgdnet", "--steps", "99999", "--data", dataset, "--out", tmp_path]
    command = [sys.executable, "-c", f"{PRELUDE}sys.exit(main())", "train", *options]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        log = tmp_path / "metrics.jsonl"
        while process.poll() is None and not (log.exists() and log.stat().st_size):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    (saved,) = (tmp_path / "checkpoints").iterdir()
    assert process.returncode == 130
    assert errors.endswith(f"Stopped. Saved step {saved.name}. The same command resumes from it.\n")
