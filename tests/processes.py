"""boxpaint in processes of its own."""

import socket
import subprocess
import sys

BOXPAINT = [sys.executable, "-m", "boxpaint"]
# Runs the command, and sends itself SIGKILL in the middle of its Nth write to disk.
KILLED_WHILE_SAVING = """
import os, signal, sys
from boxpaint.cli.app import main
remaining = int(sys.argv.pop(1))
def fsync(descriptor):
    global remaining
    remaining -= 1
    if not remaining:
        os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)
os.fsync = fsync
main()
"""


def run_in_two_processes(arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [*launcher, f"--master-port={port}", "-m", "--", "boxpaint", *map(str, arguments)]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout
