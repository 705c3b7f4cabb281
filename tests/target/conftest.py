from pathlib import Path

import numpy as np
import pytest

from strainforge.target.compiler import Compiler
from strainforge.target.probe import Probe

# gcc for every core. zig takes seconds to build its helpers for each, so it gets one of each kind.
_WITH_ZIG = ("pico", "nucleo_f401re", "rpi32", "rpi64")
_WITH_GCC = (*_WITH_ZIG, "microbit", "bluepill", "mps2_an500", "mps2_an505", "rpi_zero")
BUILDS = [(board, "gcc") for board in _WITH_GCC] + [(board, "zig") for board in _WITH_ZIG]


@pytest.fixture(params=BUILDS, ids="-".join)
def compiler(request, need):
    """Each core's compiler in turn."""
    board, kind = request.param
    if kind == "gcc":
        need("aarch64-linux-gnu-gcc" if board == "rpi64" else "arm-none-eabi-gcc")
    return Compiler(board, kind, bare=True)


@pytest.fixture(scope="session")
def workload():
    return Path(__file__).with_name("workload.c")


@pytest.fixture(scope="session")
def rows():
    return np.random.default_rng(0).random((40, 6)).astype(np.float32)


@pytest.fixture(scope="session")
def probe_of():
    """A Probe of C text that defines isf_predict, and perhaps isf_predict_unchecked."""

    def make(text, board, compiler="zig", n_outputs=3, **options):
        return Probe({"isf.c": text}, "isf", 6, n_outputs, board, compiler, **options)

    return make
