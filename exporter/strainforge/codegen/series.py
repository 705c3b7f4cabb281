"""The polynomials behind 2^-t. Coefficients run from the highest power down."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from strainforge.graph.ops import Array


def _interpolated(function: Callable[[Array], Array], degree: int) -> Array:
    """Over [-1/2, 1/2], at Chebyshev's points, which comes close to the least worst error."""
    series = Chebyshev.interpolate(function, degree, domain=[-0.5, 0.5])
    return np.asarray(series.convert(kind=Polynomial).coef[::-1], float)


# 2^-f around zero. In double it is Taylor's, since interpolation would round in the last bits.
FLOAT = _interpolated(lambda f: np.exp2(-f), 5)
DOUBLE = np.cumprod([1.0, *(-np.log(2) / np.arange(1, 14))])[::-1]

# With t = n + f, the bits of the float 2^-t are 2^23 (126 - n + 2^(1 - f) - 1). This is what to
# add to -2^23 t to get them, as a function of u = f - 1/2.
FLOAT_BITS = 2**23 * _interpolated(lambda u: 125.5 + u + np.exp2(0.5 - u), 5)
