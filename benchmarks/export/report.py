"""Judges results against the floors, and writes them as Markdown."""

from dataclasses import dataclass

from .cases import A64, M0, M4F
from .measure import Figures, Result

CORES = {M4F: "M4F", M0: "M0+", A64: "AArch64"}
MAX_CHECK_CYCLES = 150  # for six inputs on the M4F


@dataclass(frozen=True)
class Verdict:
    result: Result
    best: Figures | None = None
    speed_up: float | None = None
    misses: tuple[str, ...] = ()


def _time(result, figures):
    return figures.instructions if result.board == A64 else figures.cycles


def judge(result):
    ours, checked = result.unchecked, result.checked
    correct = [peer for peer in result.alternatives if peer.error <= result.tolerance]
    best = min(correct, key=lambda peer: _time(result, peer), default=None)
    if checked is None or best is None:
        return Verdict(result, best, misses=("no export" if best else "no correct alternative",))
    speed_up = _time(result, best) / _time(result, ours)
    limits_checks = result.board == M4F and result.n_inputs == 6
    missed = {
        "speed": speed_up < result.case.floors.get(result.board, 0),
        "flash": ours.flash > best.flash,
        "checks": limits_checks and checked.cycles - ours.cycles >= MAX_CHECK_CYCLES,
        "error": not max(ours.error, checked.error) <= result.tolerance,
    }
    return Verdict(result, best, speed_up, tuple(name for name in missed if missed[name]))


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def summary(verdicts):
    heading = "Model, Core, Compiler, Best alternative, Its time, Ours, Speed-up, Floor, Checks add"
    heading += ", Flash (ours / its), Verdict"
    return table(heading.split(", "), map(summary_row, verdicts))


def summary_row(verdict):
    result, best = verdict.result, verdict.best
    ours, floor = result.unchecked, result.case.floors.get(result.board)
    both = verdict.speed_up is not None
    return [
        *_names(result),
        best.label if best else "",
        f"{_time(result, best):,.0f}" if best else "",
        f"{_time(result, ours):,.0f}" if ours else "",
        f"**{verdict.speed_up:.2f}x**" if both else "",
        f"{floor}x" if floor else "",
        f"{_time(result, result.checked) - _time(result, ours):,.0f}" if both else "",
        f"{ours.flash:,} / {best.flash:,}" if both else "",
        f"MISSES: {', '.join(verdict.misses)}" if verdict.misses else "meets",
    ]


def _names(result):
    return [result.case.name, CORES.get(result.board, result.board), result.compiler]


def details(results):
    """One table for each model."""
    heading = "Core, Compiler, Code, Instructions, Cycles, Worst cycles, Flash, Stack, Error"
    sections = []
    for name in dict.fromkeys(result.case.name for result in results):
        group = [result for result in results if result.case.name == name]
        rows = [
            [*_names(result)[1:], *_detail_row(figures, result.tolerance)]
            for result in group
            for figures in (*result.alternatives, result.unchecked, result.checked)
            if figures
        ]
        about = (
            f"{group[0].description}; {group[0].n_inputs} inputs; {group[0].case.data.__name__}."
        )
        sections += [f"### {name}", about, table(heading.split(", "), rows)]
        sections += [f"{' '.join(_names(r))}: {note}" for r in group for note in r.notes]
    return "\n\n".join(sections)


def _detail_row(figures, tolerance):
    counts = (figures.instructions, figures.cycles, figures.worst_cycles, figures.flash)
    return [
        figures.label,
        *(f"{count:,.0f}" for count in counts),
        "no bound" if figures.stack is None else f"{figures.stack:,}",
        f"{figures.error:.1e}" + ("" if figures.error <= tolerance else " (wrong)"),
    ]
