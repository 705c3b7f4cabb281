"""Refits a kernel sum's weights, so that it stays the same function with its centres rounded.

Every radial kernel here has k(x, x) = 1, so two sums differ at no x by more than the norm of
their difference in the kernel's Hilbert space, and that norm is a quadratic form in the weights.
"""

from dataclasses import replace

import numpy as np

from strainforge.graph.kernels import KernelSum
from strainforge.graph.ops import Array

_MOST_CENTRES = 3000  # the work is cubic


def reweighted(op: KernelSum, centres: Array, slack: Array, rounding: float) -> Array:
    """Weights for `centres`, which are those of `op` or a rounding of them.

    They minimise the square of that bound plus the square of the error to expect when each term
    has the relative error `rounding`. By that measure they are never worse than those of `op`.
    """
    from scipy.linalg import LinAlgError, cho_factor, cho_solve

    harmless = rounding * np.linalg.norm(op.weights, axis=0) < slack / 1000
    if len(centres) > _MOST_CENTRES or harmless.all():
        return op.weights
    gram = replace(op, centres=centres).basis(centres) + rounding**2 * np.eye(len(centres))
    try:
        return cho_solve(cho_factor(gram), op(centres))
    except LinAlgError:
        return op.weights
