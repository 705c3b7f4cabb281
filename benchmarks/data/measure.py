"""Time and peak memory of a whole program, start-up included."""

import os
import subprocess
import sys
import time
from pathlib import Path

PANEL = Path(__file__).parents[2] / "host/strainforge_host/panel"
STRAINFORGE = [sys.executable, "-m", "strainforge_host"]


def measure(title: str, command: list[str | Path]) -> None:
    """A child inherits its parent's peak memory, so keep this process small."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"{title} failed")
    print(f"{title:58}{wall:7.1f} s{cpu:7.1f} s CPU{usage.ru_maxrss / 1024:7.0f} MB", flush=True)
