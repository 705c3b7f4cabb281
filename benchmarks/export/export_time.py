"""How long a large model takes to export, verified, and how much memory that needs.

Each export runs in a process of its own, as a user's would, with an empty zig cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import NuSVR

import strainforge

from . import cases
from .report import table

_SVR = cases.Case("1000-vector SVR", cases.scaled(NuSVR(nu=0.8, C=3)), {})
_FOREST = cases.Case(
    "500-tree forest, depth 8", RandomForestRegressor(500, max_depth=8, random_state=0), {}
)
_FULL_FOREST = cases.Case(
    "500-tree forest, full depth", RandomForestRegressor(500, random_state=0), {}
)

# (model, board, seconds allowed)
_EXPORTS = [
    (_SVR, cases.M4F, 5),
    (_SVR, cases.M0, 5),
    (_FOREST, cases.M0, 60),
    (_FULL_FOREST, cases.A64, 60),
]
_MEGABYTES_ALLOWED = 1000

# A child inherits its parent's peak memory, so a small process stands in between.
_STOPWATCH = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)  # the compilers included
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


def measure():
    """A Markdown table, and whether every export kept to its limits."""
    rows, all_met = [], True
    for case, board, allowed in _EXPORTS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.sfm")
            strainforge.convert(*cases.fit(case)[:2]).save(path)
            succeeded, seconds, cpu_seconds, megabytes = _export(path, board)
        met = succeeded and seconds < allowed and megabytes < _MEGABYTES_ALLOWED
        figures = [f"{seconds:.1f}", f"{cpu_seconds:.1f}", f"{megabytes:.0f}", allowed]
        rows.append(
            [case.name, board, *figures, "meets" if met else "MISSES" if succeeded else "FAILS"]
        )
        all_met &= met
    heading = ["Model", "Board", "Seconds", "CPU seconds", "Peak MB", "Limit, s", "Verdict"]
    return table(heading, rows), all_met


def _export(path, board):
    command = [sys.executable, "-m", "strainforge_host", "export", path, "--board", board]
    environment = {**os.environ, "ZIG_GLOBAL_CACHE_DIR": str(path.with_name("zig"))}
    start = time.perf_counter()
    printed = subprocess.check_output(
        [sys.executable, "-c", _STOPWATCH, *command, "-o", path.parent], env=environment
    )
    status, cpu_seconds, kilobytes = map(float, printed.split())
    return status == 0, time.perf_counter() - start, cpu_seconds, kilobytes / 1024
