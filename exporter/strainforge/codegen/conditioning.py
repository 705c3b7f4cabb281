"""Gives a kernel sum the smallest weights that provably leave it the same function.

Large weights of opposite sign cancel in exact arithmetic and amplify rounding in any other.
Every radial kernel here has k(x, x) = 1, so two sums differ at no x by more than the norm of
their difference in the kernel's Hilbert space, and that norm is a quadratic form in the weights.
"""

import numpy as np

from strainforge.graph.kernels import KernelSum
from strainforge.graph.ops import Array

_MOST_CENTRES = 3000  # the work is cubic
_RELATIVE_ROUNDING = 2e-6  # of one term, in float and in integers alike


def reweighted(op: KernelSum, centres: Array, slack: Array, ctype: str) -> Array:
    """Weights for `centres`, which are those of `op` or a rounding of them.

    They minimise the proven difference squared plus the expected rounding error squared, so by
    that measure they are never worse than the weights that `op` has.
    """
    from scipy.linalg import LinAlgError, solve

    rounding = _RELATIVE_ROUNDING * np.linalg.norm(op.weights, axis=0)
    if ctype == "double" or len(centres) > _MOST_CENTRES or np.all(rounding < slack / 1000):
        return op.weights
    moved = KernelSum(op.kernel, centres, op.weights, op.power)
    gram = moved.basis(centres) + _RELATIVE_ROUNDING**2 * np.eye(len(centres))
    try:
        return solve(gram, op(centres), assume_a="pos")
    except LinAlgError:
        return op.weights
