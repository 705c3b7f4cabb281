"""The processor cores that code can be built for. A manifest names one as `build.cpu`."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Core:
    name: str
    isa: Literal["thumb", "arm", "aarch64", "native"]
    zig_cpu: str
    gcc_flags: tuple[str, ...]
    unicorn_cpu: str  # a CPU model constant of Unicorn, without its UC_CPU_ prefix
    fpu: bool = False
    neon: bool = False
    dsp: bool = False  # has SMLAD, SMMLA and the rest of the 32-bit DSP extension
    thumb1: bool = False  # ARMv6-M: no IT blocks, no division, no 64-bit product


def _gcc(cpu: str, fpu: str = "", mode: str = "-mthumb") -> tuple[str, ...]:
    floats = (f"-mfpu={fpu}", "-mfloat-abi=hard") if fpu else ("-mfloat-abi=soft",)
    return (f"-mcpu={cpu}", mode, *floats)


# zig silently uses soft float on a Cortex-M unless the FPU is spelled out.
_CORES = (
    Core("cortex-m0", "thumb", "cortex_m0", _gcc("cortex-m0"), "ARM_CORTEX_M0", thumb1=True),
    Core(
        "cortex-m0plus",
        "thumb",
        "cortex_m0plus",
        _gcc("cortex-m0plus"),
        "ARM_CORTEX_M0",
        thumb1=True,
    ),
    Core("cortex-m3", "thumb", "cortex_m3", _gcc("cortex-m3"), "ARM_CORTEX_M3"),
    Core(
        "cortex-m4",
        "thumb",
        "cortex_m4+vfp4d16sp",
        _gcc("cortex-m4", "fpv4-sp-d16"),
        "ARM_CORTEX_M4",
        fpu=True,
        dsp=True,
    ),
    Core(
        "cortex-m7",
        "thumb",
        "cortex_m7+fp_armv8d16",
        _gcc("cortex-m7", "fpv5-d16"),
        "ARM_CORTEX_M7",
        fpu=True,
        dsp=True,
    ),
    Core(
        "cortex-m33",
        "thumb",
        "cortex_m33+fp_armv8d16sp+dsp",
        _gcc("cortex-m33", "fpv5-sp-d16"),
        "ARM_CORTEX_M33",
        fpu=True,
        dsp=True,
    ),
    Core(
        "arm1176jzf-s",
        "arm",
        "arm1176jzf_s",
        _gcc("arm1176jzf-s", "vfp", "-marm"),
        "ARM_1176",
        fpu=True,
        dsp=True,
    ),
    Core(
        "cortex-a7",
        "arm",
        "cortex_a7",
        _gcc("cortex-a7", "neon-vfpv4", "-marm"),
        "ARM_CORTEX_A7",
        fpu=True,
        neon=True,
        dsp=True,
    ),
    Core(
        "cortex-a53",
        "aarch64",
        "cortex_a53-aes-sha2-crypto",  # the Pi 3 and 4 lack the optional crypto extension
        ("-mcpu=cortex-a53",),
        "ARM64_A53",
        fpu=True,
        neon=True,
    ),
    Core("native", "native", "baseline", (), "", fpu=True),
)
CORES = {core.name: core for core in _CORES}
