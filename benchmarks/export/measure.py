"""Runs one model on one board with one compiler: every alternative, then strainforge."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import numpy as np

import strainforge
from strainforge.codegen.exporting import compile_model, default_tolerance
from strainforge.target.boards import load_board
from strainforge.target.probe import Probe

from . import cases, libm, peers, plain

LEVELS = ("-O2", "-O3", "-Os")
ROWS, TRIAL_ROWS = 64, 4


@dataclass(frozen=True)
class Figures:
    label: str
    instructions: float  # mean
    cycles: float  # mean
    worst_cycles: int
    flash: int
    stack: int | None  # None if it has no bound
    error: float  # the largest, as a share of the output's range


@dataclass
class Result:
    case: cases.Case
    description: str
    n_inputs: int
    board: str
    compiler: str
    tolerance: float
    alternatives: list[Figures]
    unchecked: Figures | None = None
    checked: Figures | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Workload:
    """Rows that the model never saw and that are inside its envelope, and the right answers."""

    x: np.ndarray
    expected: np.ndarray
    output_range: float


def run(case, board, compiler, cached):
    """`cached` wraps the steps whose results do not depend on strainforge's code generator."""
    estimator, x, test = cached(cases.fit)(case)
    model = strainforge.convert(estimator, x)
    rows = test.astype(np.float32).astype(float)
    rows = rows[model.status(rows) == 0]
    rows = rows[np.linspace(0, len(rows) - 1, min(ROWS, len(rows))).astype(int)]
    work = Workload(rows, estimator.predict(rows), float(model.output_range[0]))

    tolerance = default_tolerance(model, load_board(board))
    result = Result(case, model.description, x.shape[1], board, compiler, tolerance, [])
    for label, source in (plain.sources(model) | cached(peers.sources)(estimator)).items():
        try:
            result.alternatives.append(cached(_best_build)(label, source, board, compiler, work))
        except strainforge.StrainforgeError as error:
            result.notes.append(f"{label} failed: {error}")
    try:
        files = compile_model(model, board, compiler=compiler).files
        probe = Probe(files, "isf", x.shape[1], 1, board, compiler)
        result.unchecked = _figures("strainforge `_unchecked`", probe, "predict_unchecked", work)
        result.checked = _figures("strainforge `_predict`", probe, "predict", work)
    except strainforge.StrainforgeError as error:
        result.notes.append(f"strainforge failed: {error}")
    return result


def _best_build(label, source, board, compiler, work):
    """The figures at whichever optimisation level, and with whichever libm, is quickest."""
    is_a64 = board == cases.A64
    files = {"isf.c": source} | ({"no_errno.c": libm.NO_ERRNO} if is_a64 else {})
    # A fused multiply-add saves an instruction on AArch64, and costs a cycle on a Cortex-M4.
    flags = ["-fhosted", f"-I{peers.INCLUDE}", f"-ffp-contract={'fast' if is_a64 else 'off'}"]
    libraries = {"": libm.archives(board)}
    if compiler == "zig":
        flags += libm.headers(board)
        if "expf(" in source:  # zig has one of its own, though no tanhf
            libraries[", zig's expf"] = []
    trial = work.x[:: max(1, len(work.x) // TRIAL_ROWS)]
    # m2cgen's straight-line double arithmetic is slow to compile, and far behind at any level.
    levels = LEVELS[:1] if label == "m2cgen" else LEVELS
    build = partial(Probe, files, "isf", work.x.shape[1], 1, board, compiler, flags=flags)
    builds = {
        f"{label} {level}{note}": build(optimize=level, libraries=archives, strict=False)
        for level in levels
        for note, archives in libraries.items()
    }
    best = min(builds, key=lambda name: builds[name].cost(trial, "predict_unchecked").cycles.sum())
    return _figures(best, builds[best], "predict_unchecked", work)


def _figures(label, probe, entry, work):
    instructions, cycles = probe.cost(work.x, entry)
    error = np.abs(probe.run(work.x, entry)[0][:, 0] - work.expected).max() / work.output_range
    stack = None
    with suppress(strainforge.StrainforgeError):
        stack = probe.stack_of(entry)
    flash = probe.flash_of(entry)
    return Figures(label, instructions.mean(), cycles.mean(), cycles.max(), flash, stack, error)
