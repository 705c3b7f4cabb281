"""Turns each NEXT in a stretch of C into the next constant of a table.

Templates say `sum += NEXT * x0;` once. Here that becomes an indexed read, a vector load, or a
slot of a block that VLDM has loaded.
"""

import math
import re
from collections.abc import Callable

_NEXT = re.compile(r"\bNEXT\b")
_TERM = re.compile(r"(\w+) \+= NEXT \* (\w+);")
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
    """An FPU result comes a cycle late, so each sum waits until the next product has started."""
    sizes = _block_sizes(text)
    lines = [f"float w[{max(sizes)}];"]
    waiting: list[str] = []
    slot = size = 0
    for line in text.splitlines():
        reads, term = _NEXT.search(line), _TERM.search(line)
        if not term or slot == size:
            lines, waiting = lines + waiting, []
        if reads and slot == size:
            slot, size = 0, sizes.pop(0)
            lines.append(f"{pointer} = {use('floating/take', size)}(w, {pointer});")
        word = f"w[{slot}]"
        if term:
            lines += [f"{word} = {use('floating/in_order', '_mul')}({word}, {term[2]});", *waiting]
            waiting = [f"{term[1]} = {use('floating/in_order', '_add')}({term[1]}, {word});"]
        else:
            lines.append(_NEXT.sub(word, line))
        slot += bool(reads)
    return "\n".join([*lines, *waiting, ""])
