"""One set-up of the load monitor, with every default filled in. See docs/monitor-device.md."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strainforge.graph.ops import Array

if TYPE_CHECKING:
    from strainforge.graph.model import Model

RATE_HZ = 20
MAX_LEVEL = 16383  # as RAINFLOW_MAX_LEVEL in the firmware

_Part = TypeVar("_Part")


@dataclass(frozen=True)
class Gauges:
    zeros: tuple[float, ...] | None
    tare_at_power_on: bool
    limit: float | None  # a reading this large is saturated
    stuck_readings: int  # 0 turns the check off
    movement: float  # the least change that is not noise


@dataclass(frozen=True)
class Adc:
    driver: str  # "hx711", or the hash of the user's own
    gain: int
    rate: int
    scales: tuple[float, ...]  # from a bridge's V/V to the model's unit
    data_pins: tuple[str, ...]
    clock_pins: tuple[str, ...]
    source: Path | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Alarm:
    outputs: tuple[str, ...]  # the largest of these is "the ISF"
    threshold: float
    hysteresis: float
    levels: tuple[float, ...]  # whose exceedances are counted
    pin: str | None
    safe_is_high: bool
    magnitude: bool = False  # watch |output|: compression overloads as tension does

    @property
    def release(self) -> float:
        return self.threshold - self.hysteresis

    @property
    def rearming_levels(self) -> tuple[float, ...]:
        """A low level gets less hysteresis, or no ISF would ever be far enough below it."""
        return tuple(level - min(self.hysteresis, abs(level) / 4) for level in self.levels)


@dataclass(frozen=True)
class Rainflow:
    channel: str | None  # an output or a gauge; None is the ISF
    low: float
    high: float
    bins: int
    mean_bins: int
    hampel: bool

    @property
    def resolution(self) -> float:
        return (self.high - self.low) / self.bins

    @property
    def ranges(self) -> Array:
        """The range of each row of the matrix. The last row also holds all that are larger."""
        return np.arange(1.0, self.bins + 2) * self.resolution

    @property
    def mean_edges(self) -> Array:
        return np.linspace(self.low, self.high, self.mean_bins + 1)

    def levels(self, values: ArrayLike) -> NDArray[np.int64]:
        """The finite values, in steps from `low`, rounded in float32 as the device does."""
        x = np.asarray(values, np.float32)
        with np.errstate(over="ignore"):
            steps = (x[np.isfinite(x)] - np.float32(self.low)) * np.float32(1 / self.resolution)
        return np.floor(steps + np.float32(0.5)).clip(-MAX_LEVEL, MAX_LEVEL).astype(np.int64)


@dataclass(frozen=True)
class Fatigue:
    """An S-N curve: `cycles` of `range` cause failure, and life goes as range ** -slope."""

    range: float
    cycles: float
    slope: float
    knee_cycles: float | None = None  # for longer lives, slope_after_knee holds
    slope_after_knee: float | None = None
    endurance_range: float = 0.0  # smaller ranges do no damage
    assumed: bool = False  # the user gave no curve

    def damage(self, ranges: ArrayLike) -> Array:
        """The share of a life that one cycle of each range uses."""
        ranges = np.asarray(ranges, np.float64)
        with np.errstate(over="ignore"):
            damage = (ranges / self.range) ** self.slope / self.cycles
            if self.knee_cycles and self.slope_after_knee:
                of_knee = damage * self.knee_cycles
                gentler = of_knee ** (self.slope_after_knee / self.slope) / self.knee_cycles
                damage = np.where(of_knee < 1, gentler, damage)
        # A range that is the limit but for rounding is not below it.
        return np.where(ranges < self.endurance_range * (1 - 1e-9), 0.0, damage)


@dataclass(frozen=True)
class Config:
    model_hash: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    gauges: Gauges
    alarm: Alarm
    rainflow: Rainflow
    fatigue: Fatigue
    adc: Adc | None = None  # without one, readings come only by replay

    @cached_property
    def digest(self) -> str:
        """Sixteen hex digits that identify this set-up, and its model, on a device."""
        return hashlib.sha256(json.dumps(self.to_dict(), sort_keys=True).encode()).hexdigest()[:16]

    def to_dict(self) -> dict[str, Any]:
        entries = asdict(self)
        if self.adc:
            del entries["adc"]["source"]
        return dict(json.loads(json.dumps(entries)))

    @classmethod
    def from_dict(cls, entries: dict[str, Any]) -> "Config":
        kinds = {"gauges": Gauges, "alarm": Alarm, "rainflow": Rainflow, "fatigue": Fatigue}
        parts: dict[str, Any] = {key: _from_dict(kind, entries[key]) for key, kind in kinds.items()}
        adc = entries["adc"] and _from_dict(Adc, entries["adc"])
        return _from_dict(cls, {**entries, **parts, "adc": adc})


def load_config(path: str | Path | None, model: "Model") -> Config:
    """The set-up that a TOML file describes. With no file, the defaults for this model."""
    from strainforge_host.chain.config_file import read_config

    return read_config(None if path is None else Path(path), model)


def _from_dict(kind: type[_Part], entries: dict[str, Any]) -> _Part:
    known = {each.name for each in fields(kind)} & set(entries)  # type: ignore[arg-type]
    values = {key: entries[key] for key in known}
    return kind(**{key: tuple(v) if isinstance(v, list) else v for key, v in values.items()})
