"""Turns each NEXT in a stretch of C into the next constant of a table.

Templates say `sum += NEXT * x0;` once. Here that becomes an indexed read, a vector load, or a
slot of a block that VLDM has loaded.
"""

import math
import re
from collections.abc import Callable, Iterator

_NEXT = re.compile(r"\bNEXT\b")
_TERM = re.compile(r"(\w+) \+= ([\w\[\]]+) \* ([\w\[\]]+);")
_LONGEST_BLOCK = 8  # VLDM fills s8 to s15, which no function has to save


def count(text: str) -> int:
    return len(_NEXT.findall(text))


def indexed(text: str, read: Callable[[int], str]) -> str:
    numbers = iter(range(count(text)))
    return _NEXT.sub(lambda _: read(next(numbers)), text)


def _block_sizes(text: str) -> list[int]:
    """A sum that straddles two blocks stalls, so blocks end where a new sum starts."""
    sums: list[int] = []
    for line in filter(_NEXT.search, text.splitlines()):
        if not sums or not _TERM.search(line):
            sums.append(0)
        sums[-1] += 1
    sizes: list[int] = []
    for length in sums:
        if sizes and sizes[-1] + length <= _LONGEST_BLOCK:
            sizes[-1] += length
        else:
            parts = math.ceil(length / _LONGEST_BLOCK)
            sizes += [(length + i) // parts for i in range(parts)]
    return sizes


def in_blocks(text: str, pointer: str, use: Callable[..., str]) -> str:
    sizes = _block_sizes(text)
    slots = ((slot, size) for size in sizes for slot in range(size))
    lines = [f"float w[{max(sizes)}];"]
    for line in text.splitlines():
        if _NEXT.search(line):
            slot, size = next(slots)
            if slot == 0:
                lines.append(f"{pointer} = {use('floating/take', size)}(w, {pointer});")
            line = _NEXT.sub(f"w[{slot}]", line)
        lines.append(line)
    return "\n".join([*_overlapped(lines, use), ""])


def _overlapped(lines: list[str], use: Callable[..., str]) -> Iterator[str]:
    """An FPU result comes a cycle late, so each sum waits until the next product has started."""
    total, addition = "", ""
    for number, line in enumerate(lines):
        term = _TERM.search(line)
        if addition and re.search(rf"\b{total}\b", " ".join(term.groups()[1:]) if term else line):
            yield addition
            addition = ""
        if not term:
            yield line
            continue
        yield f"const float p{number} = {use('floating/in_order', '_mul')}({term[2]}, {term[3]});"
        if addition:
            yield addition
        total = term[1]
        addition = f"{total} = {use('floating/in_order', '_add')}({total}, p{number});"
    if addition:
        yield addition
