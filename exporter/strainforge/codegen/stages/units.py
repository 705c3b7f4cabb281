"""The loop that networks of one hidden layer and kernel sums share: one table row a unit."""

from typing import Any

import numpy as np

from strainforge.codegen.fixed import SUM_LIMIT, Fixed
from strainforge.codegen.program import Program
from strainforge.codegen.signal import Signal
from strainforge.graph.ops import Array

_FEWEST_TO_UNROLL = 16


def emit_units(
    program: Program,
    x: Signal,
    groups: list[Array],
    idle: Array,
    *,
    outputs: int,
    meaning: str,
    vectors: bool = True,
    **context: Any,
) -> str:
    """Sum a function over rows. With two groups, the sum of the first is subtracted.

    `idle` is a row that adds nothing, to fill up a vector or an unrolled pass.
    """
    a = program.arithmetic
    lanes = a.lanes if vectors else 1
    unroll = a.unroll if sum(map(len, groups)) >= _FEWEST_TO_UNROLL and len(x) <= 12 else 1
    passes = [max(1, -(-len(group) // (lanes * unroll))) for group in groups]
    rows = np.vstack(
        [
            np.vstack([group, np.tile(idle, (count * lanes * unroll - len(group), 1))])
            for group, count in zip(groups, passes, strict=True)
        ]
    )
    if lanes > 1:
        rows = rows.reshape(-1, lanes, len(idle)).transpose(0, 2, 1)
        meaning += " Units are interleaved in fours."
    table = program.table("units", a.ctype, rows, meaning)
    layout = {"table": table, "passes": passes, "lanes": lanes, "unroll": unroll}
    layout["stride"] = lanes * unroll * len(idle)
    return program.stage("units", x, a.ctype, outputs, outputs=outputs, **layout, **context)


def ranged_readout(program: Program, weights: Array, peak: Array) -> tuple[Array, Array, Array]:
    """Stored weights (units, outputs) for units bounded by `peak`; each output's step and bound."""
    a = program.arithmetic
    bound, step = peak @ np.abs(weights), np.ones(weights.shape[1])
    if isinstance(a, Fixed):
        step = np.maximum(bound, np.abs(weights).max(axis=0) * a.product_unit) / SUM_LIMIT
        step = np.where(step > 0, step, 1.0)
        bound = bound + 4 * len(weights) * step
    return weights * a.product_unit / step, step, bound / step
