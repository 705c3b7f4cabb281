"""Reads the monitor's TOML file, and takes what it leaves out from the model."""

import hashlib
import math
import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from strainforge.data import units
from strainforge.data.section import Section
from strainforge.graph.model import Model
from strainforge.graph.ops import Array
from strainforge_host.chain.config import RATE_HZ, Adc, Alarm, Config, Fatigue, Gauges, Rainflow

_KEYS = {
    "adc": "driver gauge_factor bridge unit gain rate data_pins clock_pins",
    "gauges": "tare limit stuck_seconds movement",
    "alarm": "outputs magnitude threshold hysteresis levels pin safe_level",
    "rainflow": "channel range bins mean_bins hampel",
    "fatigue": "range cycles slope knee_cycles slope_after_knee endurance_range",
}
_ACTIVE_ARMS = {"quarter": 1, "half": 2, "full": 4}
_ISF = re.compile(r"(?<![a-z])isf(?![a-z])", re.IGNORECASE)
_ISF_THRESHOLD, _ISF_RANGE = 0.8, (0.0, 1.0)
_MOST_LEVELS = 32  # the firmware keeps a bit for each
_SMALLEST, _LARGEST = 1e-30, 1e30  # well within float32


def read_config(path: Path | None, model: Model) -> Config:
    file = Section.read(path) if path else Section(Path("the default config"), "", {})
    for key in file.entries:
        if homes := [f"[{name}]" for name, keys in _KEYS.items() if key in keys.split()]:
            raise file.error(f"{key} is outside its table. Put it under {' or '.join(homes)}.")
    file.allow(_KEYS)
    tables = {
        name: (file.section(name) if name in file else Section(file.path, name, {})).allow(
            keys.split()
        )
        for name, keys in _KEYS.items()
    }
    typical = dict(zip(model.outputs, model.evaluate(model.sample)[0].T, strict=True))
    adc = _adc(tables["adc"], model) if "adc" in file else None
    alarm = _alarm(tables["alarm"], typical)
    typical = dict(zip(model.inputs, model.sample.T, strict=True)) | typical
    rainflow = _rainflow(tables["rainflow"], typical, alarm)
    # With no curve, one cycle over the whole range is failure: for an ISF, of 0 to 1.
    assumed = Fatigue(_rounded(rainflow.high - rainflow.low, 9), 1.0, 10.0, assumed=True)
    return Config(
        *(model.digest, model.inputs, model.outputs),
        _gauges(tables["gauges"], model, adc),
        alarm,
        rainflow,
        _fatigue(tables["fatigue"]) if "fatigue" in file else assumed,
        adc,
    )


def _adc(table: Section, model: Model) -> Adc:
    driver, source, count = table.text("driver", "hx711"), None, len(model.inputs)
    if driver.lower() == "hx711":
        driver = "hx711"
        if table.entries.get("gain", 128) not in (128, 64, 32):
            raise table.error("an HX711's gain is 128 or 64 (channel A), or 32 (channel B).")
        if table.entries.get("rate", 80) not in (80, 10):
            raise table.error("an HX711's rate is 80 (RATE pin high) or 10 (RATE pin low).")
    else:
        source = (table.path.parent / driver).resolve()
        if source.suffix != ".c" or not source.is_file():
            raise table.error(
                f'driver is {driver!r}. Give "hx711", or the path of your own C file.'
            )
        driver = hashlib.sha256(source.read_bytes().replace(b"\r", b"")).hexdigest()[:16]
    pins = [
        tuple(map(str.upper, table.texts(key))) if key in table or not source else ()
        for key in ("data_pins", "clock_pins")
    ]
    if not source and not len(pins[0]) == len(pins[1]) == count:
        raise table.error(
            f"there are {len(pins[0])} data_pins and {len(pins[1])} clock_pins for the model's "
            f"{count} gauges. Give one of each for every gauge, in the order "
            f"{', '.join(model.inputs)}: HX711s convert out of step, and cannot share a clock."
        )
    factors = np.broadcast_to(_for_each_gauge(table, "gauge_factor", count), count)
    if not np.all((np.abs(factors) >= 0.1) & (np.abs(factors) <= 1000)):
        raise table.error("gauge_factor must be 0.1 to 1000, or negative to turn a gauge round.")
    arms = _ACTIVE_ARMS[_choice(table, "bridge", _ACTIVE_ARMS)]
    scales = 4 / (arms * factors) * _units_per_strain(table, model)
    gain, rate = table.count("gain", 1, 4096, 128), table.count("rate", 1, 10**6, 80)
    return Adc(driver, gain, rate, tuple(scales.tolist()), pins[0], pins[1], source)


def _units_per_strain(table: Section, model: Model) -> Array:
    if "unit" not in table and not all(model.input_units):
        raise table.error(
            "the model does not say which unit its gauges are in. Add the one that it was "
            'trained in: unit = "microstrain" or unit = "strain".'
        )
    given, factors = table.text("unit", ""), []
    for name, unit in zip(model.inputs, model.input_units, strict=True):
        factor = units.factor("strain", unit or given)
        if factor is None:
            raise table.error(f"{name} is in {unit or given!r}. A bridge measures only strain.")
        if given and factor != units.factor("strain", given):
            raise table.error(
                f"unit is {given!r}, but the model takes {name} in {unit}. Remove it."
            )
        factors.append(factor)
    return np.array(factors)


def _gauges(table: Section, model: Model, adc: Adc | None) -> Gauges:
    zeros, count = None, len(model.inputs)
    if not isinstance(table.entries.get("tare", ""), str):
        zeros = tuple(np.broadcast_to(_for_each_gauge(table, "tare", count), count).tolist())
    at_power_on = (
        not zeros and _choice(table, "tare", ("request", "power-on"), "request") != "request"
    )
    limit = None
    if "limit" in table:
        limit = _number(table, "limit", _SMALLEST)
    elif adc and not adc.source:  # just short of an HX711's full scale
        limit = 0.4995 / adc.gain * min(map(abs, adc.scales))
    seconds = _number(table, "stuck_seconds", 0, 3000, default=2)
    movement = _rounded(0.05 * np.abs(model.sample).sum(axis=1).mean()) or 1.0
    movement = _number(table, "movement", _SMALLEST, default=movement)
    return Gauges(zeros, at_power_on, limit, math.ceil(round(seconds * RATE_HZ, 6)), movement)


def _alarm(table: Section, typical: dict[str, Array]) -> Alarm:
    outputs = list(filter(_ISF.search, typical)) or list(typical)
    if "outputs" in table:
        outputs = [_known(table, name, typical) for name in table.texts("outputs")]
    is_isf = all(map(_ISF.search, outputs))
    magnitude = _switch(table, "magnitude", default=not is_isf)
    values = np.max([abs(typical[o]) if magnitude else typical[o] for o in outputs], axis=0)
    largest = _ISF_THRESHOLD if is_isf else _rounded(np.nanmax(values))
    threshold = _number(table, "threshold", default=largest)
    hysteresis = _number(table, "hysteresis", 0, default=abs(threshold) / 16)
    if is_isf and not 0 < threshold <= 1:
        raise table.error(
            f"threshold is {threshold:g}, and an ISF of 1 is failure. Give above 0 and at most 1."
        )
    if magnitude and threshold <= 0:
        raise table.error(
            f"threshold is {threshold:g}, and the alarm watches the size of {outputs[0]}, "
            "whatever its sign. Give a threshold above 0, or magnitude = false."
        )
    if (is_isf or magnitude) and hysteresis >= threshold:
        raise table.error(
            f"with a hysteresis of {hysteresis:g} the alarm would never end. "
            f"Give less than the threshold, {threshold:g}."
        )
    low, high = _ISF_RANGE if is_isf else (np.nanmin(values), np.nanmax(values))
    levels = list(map(_rounded, np.linspace(low, high, 11)[1:]))
    levels = sorted(set(_numbers(table, "levels") if "levels" in table else levels))
    if len(levels) > _MOST_LEVELS:
        raise table.error(f"there are {len(levels)} levels. Give at most {_MOST_LEVELS}.")
    pin = table.text("pin").upper() if "pin" in table else None
    safe_is_high = _choice(table, "safe_level", ("high", "low"), "high") == "high"
    return Alarm(tuple(outputs), threshold, hysteresis, tuple(levels), pin, safe_is_high, magnitude)


def _rainflow(table: Section, typical: dict[str, Array], alarm: Alarm) -> Rainflow:
    channel = _known(table, table.text("channel"), typical) if "channel" in table else None
    if channel is None and alarm.magnitude:  # |x| would make two half-size cycles of a reversal
        channel = max(alarm.outputs, key=lambda name: _rounded(np.ptp(typical[name])))
    names, bins = [channel] if channel else alarm.outputs, table.count("bins", 2, 256, 50)
    ends: Sequence[float]
    if "range" in table:
        ends = _numbers(table, "range")
    elif all(map(_ISF.search, names)):
        ends = _ISF_RANGE
    else:
        ends = _round_range(np.max([typical[name] for name in names], axis=0), bins)
    # float32 must tell the bins apart.
    if len(ends) != 2 or ends[1] - ends[0] <= max(_SMALLEST, 1e-4 * abs(ends[0])):
        raise table.error(f"range is {list(ends)}. Give [low, high], with low well below high.")
    hampel = _switch(table, "hampel", default=False)
    return Rainflow(channel, ends[0], ends[1], bins, table.count("mean_bins", 1, 32, 4), hampel)


def _round_range(values: Array, bins: int) -> tuple[float, float]:
    """Round steps that cover the typical values and at least a quarter more."""
    low, high = np.nanmin(values), np.nanmax(values)
    least = 1.25 * (max(high - low, 1e-3 * abs(high)) or 1.0) / (bins - 1)
    decade = 10.0 ** math.floor(math.log10(least))
    step = next(decade * size for size in (1, 2, 2.5, 4, 5, 10) if decade * size >= least)
    first = round((low + high) / 2 / step - bins / 2)
    return _rounded(first * step, 9), _rounded((first + bins) * step, 9)


def _fatigue(table: Section) -> Fatigue:
    knee = None, None
    if "knee_cycles" in table or "slope_after_knee" in table:
        knee = _number(table, "knee_cycles", 1), _number(table, "slope_after_knee", 1, 100)  # type: ignore[assignment]
    return Fatigue(
        _number(table, "range", _SMALLEST),
        _number(table, "cycles", 0.5),
        _number(table, "slope", 1, 100),
        *knee,
        _number(table, "endurance_range", 0, default=0),
    )


def _number(
    table: Section,
    key: str,
    least: float = -_LARGEST,
    most: float = _LARGEST,
    default: float | None = None,
) -> float:
    value = table.number(key, default)
    if not least <= value <= most:
        wanted = {-_LARGEST: "a finite number", _SMALLEST: "a positive number"}.get(
            least, f"{least:g} or more" if most == _LARGEST else f"{least:g} to {most:g}"
        )
        raise table.error(f"{key} is {value:g}. Give {wanted}.")
    return value


def _numbers(table: Section, key: str) -> list[float]:
    values = table.numbers(key)
    if max(map(abs, values)) > _LARGEST:
        raise table.error(f"{key} is too large for a device. Keep it within ±{_LARGEST:g}.")
    return values


def _for_each_gauge(table: Section, key: str, count: int) -> list[float]:
    values = _numbers(table, key)
    if isinstance(table.entries[key], list) and len(values) != count:
        raise table.error(f"{key} has {len(values)} numbers. Give one for each of {count} gauges.")
    return values


def _switch(table: Section, key: str, default: bool) -> bool:
    value = table.entries.get(key, default)
    if not isinstance(value, bool):
        raise table.error(f"{key} is {value!r}. Give true or false.")
    return value


def _choice(table: Section, key: str, choices: Collection[str], default: str | None = None) -> str:
    value = table.text(key, default).lower()
    if value not in choices:
        quoted = " or ".join(f'"{choice}"' for choice in choices)
        raise table.error(f"{key} is {value!r}. Give {quoted}.")
    return value


def _known(table: Section, name: str, names: Collection[str]) -> str:
    spellings = {known.casefold(): known for known in names}
    if name in names or name.casefold() in spellings:
        return name if name in names else spellings[name.casefold()]
    near = get_close_matches(name, names, 1)
    cure = f"Did you mean {near[0]}?" if near else f"Use {', '.join(names)}."
    raise table.error(f"the model has no {name!r} to use here. {cure}")


def _rounded(value: float, digits: int = 3) -> float:
    """So that a default, and with it the digest, is the same on every machine."""
    return float(f"{value:.{digits}g}")
