import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np

import ndt_match

COMMAND = Path(sys.executable).with_name("ndt-match")
SAMPLE = ["data/map.pcd", "data/scan.pcd"]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_the_command_is_installed(truth):
    done = run(COMMAND, *SAMPLE, "--json")
    assert done.returncode == 0
    assert np.allclose(json.loads(done.stdout)["pose"], truth, atol=0.05)
    assert run(COMMAND, *SAMPLE, "--guess", "0 0 500 0 0 0").returncode == 1
    assert run(COMMAND, "missing.pcd", "missing.pcd").returncode == 2
    assert ndt_match.__version__ in run(COMMAND, "--version").stdout


def test_ctrl_c_ends_the_command(tmp_path):
    os.mkfifo(tmp_path / "scan.pcd")
    command = subprocess.Popen(
        [COMMAND, SAMPLE[0], tmp_path / "scan.pcd"],
        # A job in the background inherits a SIGINT that is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    # This opens only when the command is waiting to read it.
    with open(tmp_path / "scan.pcd", "wb"):
        command.send_signal(signal.SIGINT)
        assert command.wait(timeout=60) == -signal.SIGINT


def test_the_example_localizes():
    assert "localized at 74.0" in run(sys.executable, "examples/localize.py", *SAMPLE).stdout
