"""python -m benchmarks.export: exits with 1 if a floor is missed."""

import argparse
import sys
from fnmatch import fnmatch

from joblib import Memory, Parallel, delayed

from strainforge.files import write_text
from strainforge.target.boards import board_ids
from strainforge.target.compiler import COMPILERS

from . import cases, export_time, measure, report

_PREAMBLE = """# Benchmark results

Written by `python -m benchmarks.export {arguments}`. [Benchmarks](benchmarks.md) gives the method.
Time is mean estimated cycles on a Cortex-M and mean instructions on AArch64. Flash and stack are in
bytes. Error is the largest, as a share of the output's range."""


def _parser():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.export")
    add = parser.add_argument
    names = ", ".join(case.name for case in cases.CASES)
    boards = [board for board in board_ids() if board != "native"]
    add("--model", nargs="+", metavar="NAME", help=f"names or patterns such as 'svr*': {names}")
    add("--board", nargs="+", choices=boards, metavar="B", help="default: those with a floor")
    add("--compiler", nargs="+", choices=COMPILERS, default=COMPILERS)
    add("--full", action="store_true", help="every model and data set, and the export times")
    add("--export-time", action="store_true", help="only time the export of large models")
    add("--details", action="store_true", help="print every contender's figures")
    add("--reuse", action="store_true", help="keep fits and the alternatives' figures in build/")
    add("--jobs", type=int, default=1, help="processes to use")
    add("--markdown", metavar="FILE", help="write all the tables to this file")
    return parser


def _chosen(args):
    def wanted(case):
        if args.model:
            return any(fnmatch(case.name, pattern) for pattern in args.model)
        return args.full or case.quick

    return [case for case in cases.CASES if wanted(case) and case.available]


def _results(args):
    cached = Memory(cases.ROOT / "build/benchmarks" if args.reuse else None, verbose=0).cache
    runs = [
        (case, board, compiler)
        for case in _chosen(args)
        for board in args.board or case.floors
        for compiler in args.compiler
    ]
    work = (delayed(measure.run)(*run, cached) for run in runs)
    for done, result in enumerate(Parallel(args.jobs, return_as="generator")(work), 1):
        print(
            f"{done}/{len(runs)}",
            *report.summary_row(report.judge(result)),
            sep="  ",
            file=sys.stderr,
        )
        yield result


def main():
    parser = _parser()
    args = parser.parse_args()
    if not _chosen(args):
        parser.error(f"no model matches {' '.join(args.model)}")
    results = [] if args.export_time else list(_results(args))
    verdicts = [report.judge(result) for result in results]
    met = sum(not verdict.misses for verdict in verdicts)
    passed, sections = met == len(verdicts), []
    if verdicts:
        sections += ["## Against the floors", f"{met} of {len(verdicts)} meet every floor."]
        sections.append(report.summary(verdicts))
    if args.full or args.export_time:
        times, in_time = export_time.measure()
        passed &= in_time
        sections += ["## Time to export", times]
    details = ["## Every contender", report.details(results)] if results else []
    shown = details if args.details else [note for result in results for note in result.notes]
    print(*shown, *sections, sep="\n\n")
    if args.markdown:
        preamble = _PREAMBLE.format(arguments=" ".join(sys.argv[1:]))
        write_text(args.markdown, "\n\n".join([preamble, *sections, *details]) + "\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
