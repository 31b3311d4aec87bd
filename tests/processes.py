"""boxpaint in processes of its own."""

import socket
import subprocess
import sys

BOXPAINT = [sys.executable, "-m", "boxpaint"]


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
