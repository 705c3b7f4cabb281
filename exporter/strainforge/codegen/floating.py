"""Floating-point arithmetic: tuned float, careful float, and double."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from strainforge.codegen.arithmetic import Arithmetic, Linear, Steps, cast
from strainforge.codegen.ctext import stored
from strainforge.codegen.program import Program
from strainforge.codegen.signal import Signal, bounds, power_of_two_above
from strainforge.graph.ops import Affine, Array


@dataclass(frozen=True, kw_only=True)
class Floating(Arithmetic):
    ctype: str = "float"

    @property
    def family(self) -> str:
        return "floating"

    def admit(self, program: Program, x: Signal) -> Signal:
        if x.ctype == self.ctype and not self.careful:
            return x
        # Readings far from zero would cancel against the bias, and their powers could overflow.
        unit = power_of_two_above(x.high - x.low)
        return self.centred(program, x, np.where(x.gain != 0, x.gain * unit, 1.0))

    def centred(self, program: Program, x: Signal, gain: Array | float) -> Signal:
        middle = stored((x.low + x.high) / 2, self.ctype).astype(float)
        factor = x.gain / gain
        name = program.variable("centred", self.ctype, len(x))
        value = cast(f"{x.name}[{{i}}]", x.ctype, self.ctype)
        program.each(
            len(x),
            f"{name}[{{i}}] = ({value} - {{middle}}) * {{factor}};",
            middle=(self.ctype, middle),
            factor=(self.ctype, factor),
        )
        low, high = bounds(Affine.scaling(factor, -middle * factor), x.low, x.high)
        return Signal.of(name, self.ctype, low, high, gain, x.to_real(middle))

    def linear(self, affine: Affine, x: Signal, steps: Steps = "own") -> Linear:
        folded = x.to_real.then(affine)
        step = np.ones_like(folded.bias)
        return Linear(folded.weights, folded.bias, 0, step, *bounds(folded, x.low, x.high))

    def term(self, program: Program, weight: str, operand: str) -> str:
        return f"{weight} * {operand}"

    def product(self, program: Program, left: str, right: str) -> str:
        return f"{left} * {right}"

    def decay_series(self) -> Array:
        """2^-f for f in [-1/2, 1/2], highest power first."""
        if self.ctype == "double":  # Taylor, since interpolation would round in the last bits
            return np.cumprod([1.0, *(-np.log(2) / np.arange(1, 14))])[::-1]
        return self._interpolated(lambda f: np.exp2(-f))

    def mantissa_series(self) -> Array:
        """What to add to -t, in units of 2^-23, to get the bits of the float 2^-t.

        With t = n + f those bits are 126 - n + (2^(1-f) - 1). The series is in u = f - 1/2.
        """
        return 2**23 * self._interpolated(lambda u: 125.5 + u + np.exp2(0.5 - u))

    def _interpolated(self, function: object) -> Array:
        series = Chebyshev.interpolate(function, 6 if self.careful else 4, domain=[-0.5, 0.5])
        return series.convert(kind=Polynomial).coef[::-1]
