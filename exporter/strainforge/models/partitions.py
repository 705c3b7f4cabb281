"""How ANFIS lays each type of membership function over an input, and how far it may move them.

The limits keep each function's parameters in order and its neighbours overlapping, so some rule
always fires. No more than two of the bounded types (trimf, trapmf, pimf) are ever nonzero at one
point, so a device evaluates at most 2^inputs rules however fine the grid is.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from strainforge.graph.fuzzy import SHAPES, Membership
from strainforge.graph.ops import Array


class _Parameter(NamedTuple):
    start: float
    low: float
    high: float
    power: int = 1  # of the grid's spacing, which is the unit of the three values above
    is_position: bool = True  # measured from the function's own grid point


def _width(start: float, least: float) -> _Parameter:
    return _Parameter(start, least, 2 * start, is_position=False)


def _slope(start: float) -> _Parameter:
    low, high = sorted([0.4 * start, 1.25 * start])
    return _Parameter(start, low, high, power=-1, is_position=False)


_CENTRE = _Parameter(0, -0.25, 0.25)
_SHOULDERS = _Parameter(-0.3, -0.35, -0.05), _Parameter(0.3, 0.05, 0.35)
_PLATEAU = _Parameter(-0.7, -1, -0.65), *_SHOULDERS, _Parameter(0.7, 0.65, 1)
_EDGES = _Parameter(-0.5, -0.7, -0.35), _Parameter(0.5, 0.35, 0.7)
_HALF_HEIGHT = np.sqrt(2 * np.log(2))  # in standard deviations

# At the start, neighbours cross at a degree of about one half.
LAYOUTS: dict[str, tuple[_Parameter, ...]] = {
    "trimf": (_Parameter(-1, -1, -0.7), _CENTRE, _Parameter(1, 0.7, 1)),
    "trapmf": _PLATEAU,
    "pimf": _PLATEAU,
    "gbellmf": (_width(0.5, 0.45), _Parameter(2, 1, 2.5, power=0, is_position=False), _CENTRE),
    "gaussmf": (_width(0.5 / _HALF_HEIGHT, 0.3), _CENTRE),
    "gauss2mf": (_width(0.2, 0.2), _SHOULDERS[0], _width(0.2, 0.2), _SHOULDERS[1]),
    "dsigmf": (_slope(8), _EDGES[0], _slope(8), _EDGES[1]),
    "psigmf": (_slope(8), _EDGES[0], _slope(-8), _EDGES[1]),
}
_NUDGE = 1e-6


@dataclass(frozen=True)
class Partition:
    """`count` functions spread over [-1, 1]. A setting is (count, parameters), each 0 to 1."""

    shape: str
    count: int

    def start(self) -> Array:
        start, low, high, *_ = np.transpose(LAYOUTS[self.shape])
        return np.tile((start - low) / (high - low), (self.count, 1))

    def memberships(self, setting: Array) -> tuple[Membership, ...]:
        return tuple(Membership(self.shape, row) for row in self._parameters(setting))

    def degrees(self, x: Array, setting: Array) -> Array:
        """(count, rows)"""
        return np.array([SHAPES[self.shape](x, *row) for row in self._parameters(setting)])

    def gradient(self, x: Array, setting: Array, by_degree: Array) -> Array:
        """By central differences, so that each formula is written only once."""
        slopes = [
            self.degrees(x, setting + nudge) - self.degrees(x, setting - nudge)
            for nudge in _NUDGE * np.eye(setting.shape[1])
        ]
        return np.einsum("pfr,fr->fp", slopes, by_degree) / (2 * _NUDGE)

    def _parameters(self, setting: Array) -> Array:
        _, low, high, power, is_position = np.transpose(LAYOUTS[self.shape])
        # A lone function cancels in the normalisation; it only has to cover the whole range.
        spacing = 2 / (self.count - 1) if self.count > 1 else 4.0
        points = spacing * (np.arange(self.count) - (self.count - 1) / 2)
        return (low + setting * (high - low)) * spacing**power + is_position * points[:, None]
