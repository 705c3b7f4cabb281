"""Sums of radial kernels."""

from typing import Any

import numpy as np

from strainforge.codegen.conditioning import reweighted
from strainforge.codegen.ctext import UnsuitableError
from strainforge.codegen.fixed import FULL_SCALE, SUM_LIMIT, Fixed
from strainforge.codegen.passes import LOG2_E
from strainforge.codegen.program import Program
from strainforge.codegen.signal import Signal, power_of_two_above
from strainforge.codegen.stages.chain import emit
from strainforge.codegen.stages.units import emit_units, ranged_readout
from strainforge.graph.kernels import RADIAL_KERNELS, KernelSum
from strainforge.graph.ops import Array

_FAINTEST = 40.0  # a weight of 2^-40 of the largest is as good as none
_FAINTEST_INTEGER = 31.0
_PIECES_PER_OCTAVE = 8  # as fixed/radial expects


def _stretch(op: KernelSum) -> float:
    """t = stretch * squared distance is the argument that the C form of each kernel takes."""
    return {
        "gaussian": LOG2_E / 2,
        "exponential": LOG2_E**2,
        "matern32": 3 * LOG2_E**2,
        "matern52": 5 * LOG2_E**2,
        "rational_quadratic": 1 / (2 * op.power),
    }[op.kernel]


@emit.register
def _kernel_sum(op: KernelSum, x: Signal, program: Program, slack: Array) -> Signal:
    a = program.arithmetic
    integer, gaussian = isinstance(a, Fixed), op.kernel == "gaussian"
    # |x|² - 2xc + |c|² is a third less work than the distance, but is inexact near a centre.
    expanded = gaussian if integer else not a.careful and op.kernel != "exponential"
    step = _integer_step(op, x) if integer else 1.0  # of t
    z = a.centred(program, x, np.sqrt(step / a.product_unit / _stretch(op)))

    grid = _grid(a, expanded) if isinstance(a, Fixed) else 0
    centres = (op.centres - z.offset) / z.gain
    if grid:
        centres = np.rint(centres / grid) * grid
    weights = reweighted(op, centres * z.gain + z.offset, slack, a.ctype)
    squares = np.sum(centres**2, axis=1) / a.product_unit
    coordinates = (
        centres / (grid or 1) * (-1 if expanded else 1) * (2 if expanded and not grid else 1)
    )

    context: dict[str, Any] = {
        "form": "expanded" if expanded else "distance",
        "activation": "decay" if gaussian else op.kernel,
        "power": op.power,
        "shift": a.operand_shift if isinstance(a, Fixed) else 0,
        "point": -int(np.log2(step)),
        "vectors": gaussian,
    }
    bias = squares if expanded else np.zeros(len(squares))
    if gaussian and weights.shape[1] == 1:
        return _weights_in_exponent(program, z, bias, coordinates, weights[:, 0], step, context)

    if isinstance(a, Fixed) and not gaussian:
        context |= {"activation": "radial", **_radial_table(program, a, op, step)}
    headroom = 1 if integer and gaussian else 0  # keeps t above zero through every rounding
    one = FULL_SCALE if integer else 1.0
    stored, gain, peak = ranged_readout(
        program, weights * 2**headroom / one, np.full(len(weights), 1.001 * one)
    )
    leading = [bias + headroom / step] if expanded else []
    rows = np.column_stack([*leading, coordinates, stored])
    meaning = f"For each centre: {'|c|², -2c' if expanded else 'c'}, and its weight in each output."
    idle = np.zeros(rows.shape[1])
    name = emit_units(program, z, [rows], idle, outputs=len(gain), meaning=meaning, **context)
    return Signal.of(name, a.ctype, -peak, peak, gain)


def _weights_in_exponent(
    program: Program,
    z: Signal,
    bias: Array,
    coordinates: Array,
    weights: Array,
    step: float,
    context: dict[str, Any],
) -> Signal:
    """w * 2^-t is ±2^-(t - log2 |w|): no load and no multiplication for the weight."""
    a = program.arithmetic
    integer = isinstance(a, Fixed)
    size = np.abs(weights)
    unit = 1.01 * size.sum() if integer else size.max()  # so that an integer sum stays below 1
    faintest = _FAINTEST_INTEGER if integer else _FAINTEST + 24 * (a.ctype == "double")
    kept = size > unit * 2**-faintest
    rows = np.column_stack([bias[kept] - np.log2(size[kept] / unit) / step, coordinates[kept]])
    idle = np.concatenate([[faintest / step], np.zeros(len(z))])
    groups = [rows[weights[kept] < 0], rows[weights[kept] > 0]]
    held = "|c|² - log2 |weight|, and -2c" if context["form"] == "expanded" else "-log2 |weight|, c"
    meaning = f"For each centre, those of negative weight first: {held}."
    name = emit_units(program, z, groups, idle, outputs=1, meaning=meaning, **context)
    gain = unit / FULL_SCALE if integer else unit
    peak = np.array([1.001 * size.sum() / gain])
    return Signal.of(name, a.ctype, -peak, peak, gain)


def _integer_step(op: KernelSum, x: Signal) -> float:
    """The finest power of two for t at which no sum can wrap and every coordinate fits."""
    low, high = x.real_bounds()
    radius, centres = (high - low) / 2, np.abs(op.centres - (low + high) / 2)
    farthest = _stretch(op) * np.sum((radius + centres) ** 2, axis=1).max()
    if op.kernel == "gaussian":
        farthest += _FAINTEST_INTEGER
    widest = _stretch(op) * max(radius.max(), centres.max()) ** 2
    step = float(power_of_two_above(1.01 * max(farthest / SUM_LIMIT, widest / 2**28, 2**-80)))
    if op.kernel == "gaussian" and step > 2**-8:
        raise UnsuitableError("the kernel is too narrow for its envelope")
    return step


def _grid(a: Fixed, expanded: bool) -> int:
    """The spacing of the centres that a table can hold, in units of the centred input."""
    if expanded:
        return 2**15 if a.weight_bits == 16 else 0
    return 2**16 if a.operand_bits == 16 else 0


def _radial_table(program: Program, a: Fixed, op: KernelSum, step: float) -> dict[str, Any]:
    """Pieces that double in width with t, over the octaves in which the kernel changes at all."""

    def kernel(t: Array) -> Array:
        return RADIAL_KERNELS[op.kernel](t * step / _stretch(op), op.power)

    at_octaves = kernel(2.0 ** np.arange(32))
    first = min(max(np.count_nonzero(at_octaves > 1 - 1e-7) - 1, 0), 30)
    last = min(max(np.count_nonzero(at_octaves > 1e-8), first + 1), 31)
    octave, piece = np.divmod(
        np.arange(_PIECES_PER_OCTAVE * (last - first) + 1), _PIECES_PER_OCTAVE
    )
    pieces = a.pieces(kernel, 2.0 ** (first + octave) * (1 + piece / _PIECES_PER_OCTAVE))
    table = program.table("kernel", a.ctype, pieces, f"The {op.kernel} kernel, as quadratics.")
    return {"curve": table, "octaves": (first, last)}
