"""Where the names, the units and the data are in the first rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from strainforge.data import units
from strainforge.data.cells import is_number, is_word

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    format: str
    start: int  # the index of the first data row
    headings: Sequence[str]
    units: Sequence[str] = ()
    intervals: Sequence[float | None] = ()  # seconds between each column's samples
    separator: str = "\t"
    decimal: str | None = None  # the decimal mark, where the format states it
    header: Rows = ()  # rows that are no data if they come again, as in files joined end to end
    full_width: int = 0  # a row with fewer cells has lost some
    not_data: str | None = None  # a pattern for the first cell of rows to pass over


def find_layout(rows: Rows, format: str, separator: str = "\t") -> Layout:
    """Find the header by what stands above the numbers. `rows` hold stripped cells."""
    numeric = _numeric_columns(rows)
    if not numeric:  # a header alone, or nothing but text
        first = max(range(len(rows)), key=lambda i: sum(map(bool, rows[i])))
        return Layout(format, first + 1, _trimmed(rows[first]), separator=separator)

    under = [[row[i] for i in numeric if i < len(row)] for row in rows]
    is_data = [2 * sum(map(is_number, cells)) > len(numeric) for cells in under]
    # A title row may hold a number, but three in a row are the data.
    settled = next((i for i in range(len(rows)) if all(is_data[i : i + 3])), len(rows) - 1)
    candidates = [i for i in range(settled + 1) if _could_be_names(under[i], i == 0)]
    candidates = [i for i in candidates if not (rows[i][0].startswith("#") and any(is_data[:i]))]
    width = max(len(_trimmed(row)) for row in rows[settled:])
    if not candidates:
        names = [f"column{i + 1}" for i in range(width)]
        return Layout(
            format, is_data.index(True) if any(is_data) else 0, names, separator=separator
        )

    named = rows.index(rows[max(candidates, key=lambda i: (_name_count(rows[i]), i))])
    start = named + 1
    unit_row: list[str] = []
    while start < len(rows) and _describes_columns(rows[start], under[start]):
        if not unit_row and _are_units(rows[start]):
            unit_row = [units.clean(cell) for cell in rows[start]]
        start += 1
    headings = [*rows[named], *[""] * (width - len(rows[named]))]
    headings[0] = headings[0].lstrip("#% ")  # as numpy.savetxt and MATLAB scripts write it
    if separator == " " and not headings[0] and len(headings) > width:
        del headings[0]
    return Layout(
        format,
        start,
        headings[: len(rows[named])],
        unit_row,
        separator=separator,
        header=[row for row in rows[named:start] if any(map(is_word, row))],
        full_width=min(numeric[-1] + 1, len(rows[named])),
    )


def _numeric_columns(rows: Rows) -> list[int]:
    """The columns that hold mostly numbers, judged from the later of the rows that have any."""
    with_numbers = [row for row in rows if any(map(is_number, row))]
    later = with_numbers[len(with_numbers) // 2 :]
    return [
        index
        for index, cells in enumerate(zip_longest(*later, fillvalue=""))
        if 2 * sum(map(is_number, cells)) >= max(len(cells), 1)
    ] or sorted({index for row in later for index, cell in enumerate(row) if is_number(cell)})


def _could_be_names(cells: Sequence[str], is_first_row: bool) -> bool:
    words = sum(map(is_word, cells))
    return words > 0 and (is_first_row or words >= sum(map(is_number, cells)))


def _name_count(row: Sequence[str]) -> int:
    return 0 if _are_units(row) else len({cell for cell in row if cell and not is_number(cell)})


def _are_units(row: Sequence[str]) -> bool:
    named = [cell for cell in row if units.clean(cell)]
    return 2 * sum(map(units.is_unit, named)) >= len(named) and any(row)


def _describes_columns(row: Sequence[str], under: Sequence[str]) -> bool:
    """Is this row, just below the names, still part of the header?"""
    if any(is_number(cell) and cell != "1" for cell in under):
        return False
    if "1" in under:  # the unit of a ratio, or a reading
        return any(map(units.is_unit, under))
    return any(map(is_word, under)) or (set(row) <= {"", "-"} and (len(row) <= 1 or "-" in row))


def _trimmed(row: Sequence[str]) -> Sequence[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell), default=0)]
