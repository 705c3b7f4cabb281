"""Counts the instructions that a Machine executes, exactly, and estimates their cycles."""

import ctypes
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import unicorn
from unicorn.unicorn_py3.unicorn import uc_hook_h, uclib

from strainforge.target.compiler import C_DIR, STRICT, Compiler
from strainforge.target.cycles import CYCLE_MODELS
from strainforge.target.disassembly import disassemble
from strainforge.target.machine import Machine

_Pricer = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.c_uint32)


class _State(ctypes.Structure):
    """meter_t of c/meter.c."""

    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("instructions", "cycles", "next", "if_taken")),
        ("base", ctypes.c_uint64),
        ("blocks", ctypes.c_void_p),
        ("price", _Pricer),
    )


class Meter:
    """Attach it before the machine first runs.

    Counts come from decoding each basic block, so an instruction that fails its condition in an
    IT block is counted, as on the chip. It is priced as if it had run.
    """

    def __init__(self, machine: Machine) -> None:
        self._program, self._model = machine.program, CYCLE_MODELS[machine.core.name]
        self._failure: BaseException | None = None
        code = [section for section in self._program.sections if section.executable]
        base, end = min(s.address for s in code), max(s.end for s in code)
        self._blocks = np.zeros(((end - base + 1) // 2, 4), np.uint32)
        self._state = _State(base=base, blocks=self._blocks.ctypes.data, price=_Pricer(self._price))
        machine.attached.append(self)
        # Unicorn's own hook_add would wrap the hook in Python.
        error = uclib.uc_hook_add(
            machine.cpu._uch,
            ctypes.byref(uc_hook_h()),
            unicorn.UC_HOOK_BLOCK,
            ctypes.cast(_library().meter_block, ctypes.c_void_p),
            ctypes.addressof(self._state),
            base,
            end - 1,
        )
        if error:
            raise unicorn.UcError(error)

    def read(self) -> tuple[int, int]:
        """Instructions and cycles so far."""
        if self._failure:
            raise self._failure
        return self._state.instructions, self._state.cycles

    def _price(self, address: int, size: int) -> None:
        try:
            block = disassemble(self._program, address, address + size)
            row = (size, len(block), *self._model.price(block))
            self._blocks[(address - self._state.base) // 2] = row
        except BaseException as failure:  # it cannot pass through the C hook
            self._failure = failure


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        path = Path(folder, "meter.so")
        Compiler("native").shared_library([C_DIR / "meter.c"], path, flags=STRICT)
        return ctypes.CDLL(str(path))
