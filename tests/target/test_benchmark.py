"""The benchmark command still runs, and its alternatives compute the model that they stand for."""

import subprocess
import sys
from pathlib import Path

import pytest


def test_every_contender_is_measured_and_right(need, tmp_path):
    pytest.importorskip("m2cgen", reason="the bench extra is not installed")
    need("arm-none-eabi-gcc")
    results = tmp_path / "results.md"
    options = [
        "--model",
        "tanh",
        "linear",
        "--board",
        "nucleo_f401re",
        "--compiler",
        "gcc",
        "--markdown",
    ]
    command = [sys.executable, "-m", "benchmarks.export", *options, results]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert results.exists(), done.stderr
    text = results.read_text()
    for contender in ("plain C -", "emlearn -", "m2cgen -", "`_unchecked`", "`_predict`"):
        assert contender in text
    assert "wrong" not in text
    assert "failed" not in text
    assert done.returncode == ("MISSES" in text)
