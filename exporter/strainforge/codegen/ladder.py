"""The arithmetics to try on a core, fastest first. The first that verifies is exported."""

from dataclasses import replace

from strainforge.codegen.arithmetic import Arithmetic
from strainforge.codegen.fixed import Fixed
from strainforge.codegen.floating import Floating
from strainforge.target.cores import Core


def ladder(core: Core) -> list[Arithmetic]:
    fast = _fastest_float(core)
    careful = replace(fast, description=f"{fast.description}, centred", careful=True)
    double = Floating(description="double", ctype="double", tile=4, careful=True)
    integers = [
        Fixed(
            description=f"integer, {weight_bits}-bit weights by {operand_bits}-bit values",
            weight_bits=weight_bits,
            operand_bits=operand_bits,
            careful=weight_bits == 32,
            long_multiply=not core.thumb1,
            tile=4 if core.thumb1 else 6,
        )
        for weight_bits, operand_bits in ((16, 16), (16, 32), (32, 32))
    ]
    # 32-bit integers hold 7 bits more than a float, and are far quicker than software double.
    return [fast, careful, integers[-1], double] if core.fpu else [*integers, careful, double]


def _fastest_float(core: Core) -> Floating:
    if not core.fpu:
        return Floating(description="software float", tile=4)
    if core.neon or core.isa == "native":
        registers = 32 if core.isa == "aarch64" else 16
        return Floating(description="float, four lanes", lanes=4, tile=2 * registers)
    return Floating(description="float", tile=20, unroll=2, block_loads=True)
