"""What `export`, `build` and `flash` share: their options, and how they report sizes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from strainforge.codegen.exporting import Export
from strainforge.graph.model import Model
from strainforge.target.boards import Board
from strainforge_host.commands._board_options import add_board, add_compiler
from strainforge_host.commands._device_options import export_as_asked
from strainforge_host.figures import duration
from strainforge_host.firmware.build import Image, build_firmware


def add_export_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the model file")
    add_board(parser)
    add_compiler(parser)
    parser.add_argument(
        "--tolerance",
        type=float,
        metavar="T",
        help="the largest error, as a share of the output's range "
        "(default: 1e-4 with an FPU, 1e-3 without)",
    )


def build_as_asked(model: Model, args: Namespace, out_dir: Path) -> Image:
    export = export_as_asked(model, args)
    return build_firmware(model, args.board, out_dir, compiler=args.compiler, export=export)


def print_export(export: Export, board: Board) -> None:
    _row("Board", f"{board.name} ({board.core.name})")
    _row("Code", f"{export.form}, verified on {export.rows:,} inputs with {export.compiler}")
    _row("Error", f"{export.max_error:.2g} of range at most; tolerance {export.tolerance:g}")
    if export.cycles is not None and board.clock_hz:
        time = f"{duration(export.cycles / board.clock_hz)} at {board.clock_hz / 1e6:g} MHz"
        _row("Time", f"{export.cycles:,} cycles, {time} (estimated)")
    _row("Model", f"{export.flash_bytes:,} B of flash, {export.stack_bytes:,} B of stack")


def print_image(image: Image) -> None:
    board = image.board
    print_export(image.export, board)
    if board.linux:
        _row("Program", f"{image.flash_bytes:,} B of code, {image.ram_bytes:,} B of RAM")
        return
    _row("Flash", _share(image.flash_bytes, board.flash_bytes))
    _row("RAM", f"{_share(image.ram_bytes, board.ram_bytes)}, stack included")
    _row("Stack", f"{image.stack_bytes:,} B at worst, interrupt frames included")


def _share(used: int, present: int) -> str:
    return f"{used:,} of {present:,} B ({used / present:.1%})"


def _row(name: str, text: str) -> None:
    print(f"{name:<8} {text}")
