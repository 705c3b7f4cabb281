"""The units that loggers and people write, and the factors between them."""

import re
import unicodedata

# (quantity, size in SI units): its spellings, as _plain() leaves them.
_SPELLINGS = {
    ("strain", 1.0): "strain ε eps m/m mm/mm in/in",
    ("strain", 1e-2): "% %strain",
    ("strain", 1e-3): "mm/m mε ‰ millistrain mstrain",
    ("strain", 1e-6): "um/m uε uϵ ue ust ustr ustrain ueps microstrain microstrains microε "
    "uin/in ppm 10-6 x10-6 ×10-6",
    ("bridge output", 1.0): "v/v",
    ("bridge output", 1e-3): "mv/v",
    ("voltage", 1.0): "v volt volts",
    ("voltage", 1e-3): "mv",
    ("force", 1.0): "n newton newtons",
    ("force", 1e3): "kn",
    ("force", 4.4482216152605): "lbf",
    ("moment", 1.0): "nm",
    ("moment", 1e3): "knm",
    ("stress", 1.0): "pa",
    ("stress", 1e3): "kpa",
    ("stress", 1e5): "bar",
    ("stress", 1e6): "mpa n/mm2",
    ("stress", 1e9): "gpa",
    ("stress", 6894.757293168): "psi",
    ("stress", 6894757.293168): "ksi",
    ("length", 1.0): "m",
    ("length", 1e-3): "mm",
    ("length", 1e-6): "um",
    ("time", 60.0): "min",
    ("time", 1.0): "s sec seconds",
    ("time", 1e-3): "ms",
}
_UNITS = {name: unit for unit, names in _SPELLINGS.items() for name in names.split()}
# These mark a row of units, but are never converted. "us" is microseconds or microstrain.
_OTHERS = {"°c", "degc", "°f", "k", "°", "deg", "rad", "hz", "g", "kg", "m/s", "m/s2", "us", "ts"}
_NO_UNIT = {"", "-", "–", "—", "--", "1", "none", "n/a"}
_HEADING = re.compile(r"(.+?)(?:\s*\[(.*)\]|\s*\((.*)\)|\s+(?:/|in)\s+(.+))")


def _plain(unit: str) -> str:
    folded = unicodedata.normalize("NFKC", unit).casefold()
    return re.sub(r"[\s^*·]|(?<=micro)-", "", folded).replace("μ", "u")


def clean(cell: str) -> str:
    """A unit without its brackets, and "" for the ways of writing that there is none."""
    unit = re.sub(r"^[\[(](.*)[\])]$", r"\1", cell.strip()).strip()
    return "" if unit.casefold() in _NO_UNIT else unit


def is_unit(cell: str) -> bool:
    unit = _plain(clean(cell))
    return unit in _UNITS or unit in _OTHERS or cell.strip().startswith("[")


def split_heading(heading: str) -> tuple[str, str]:
    """Name and unit of `SG1 [µm/m]`. `Strain(1)` and `Force (left)` are names as they stand."""
    match = _HEADING.fullmatch(heading)
    if match:
        unit = match[match.lastindex or 0]
        if is_unit(unit) or unit == "-" or (match[2] is not None and not unit.isdigit()):
            return match[1], clean(unit)
    # Without brackets, only what must be microstrain: force_N and SG1_strain are names.
    match = re.fullmatch(r"(.+?)[ _](\S+)", heading)
    if match and factor(match[2], "um/m") == 1:
        return match[1], match[2]
    return heading, ""


def quantity(unit: str) -> str | None:
    """What `unit` measures, or None if it is not one that strainforge converts."""
    known = _UNITS.get(_plain(unit))
    return known[0] if known else None


def factor(source: str, target: str) -> float | None:
    """What to multiply by to get from one unit to the other, if they measure the same thing."""
    if quantity(source) is None or quantity(source) != quantity(target):
        return None
    return _UNITS[_plain(source)][1] / _UNITS[_plain(target)][1]
