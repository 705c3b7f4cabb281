"""A C library for the alternatives, the same under both compilers.

On a Cortex-M it is newlib's, and on AArch64 glibc's, both taken from the installed gcc.
"""

import subprocess
from functools import cache

from strainforge.target.compiler import Compiler

# glibc's error paths reach for thread-local storage, and there are no threads here.
NO_ERRNO = """
#define ERROR_PATHS(type, f) \\
    type __math_uflow##f(unsigned negative) { return negative ? -0.0 : 0.0; } \\
    type __math_may_uflow##f(unsigned negative) { return __math_uflow##f(negative); } \\
    type __math_oflow##f(unsigned negative) { return 1 / __math_uflow##f(negative); } \\
    type __math_divzero##f(unsigned negative) { return __math_oflow##f(negative); } \\
    type __math_invalid##f(type x) { return __builtin_nan(""); } \\
    type __math_check_uflow##f(type x) { return x; } \\
    type __math_check_oflow##f(type x) { return x; }
ERROR_PATHS(float, f)
ERROR_PATHS(double, )
"""


@cache
def headers(board):
    """Flags that show zig the library's headers, after its own."""
    listing = _gcc(board, "-xc", "-E", "-v", "-").stderr
    folders = listing.partition("<...> search starts here:")[2].partition("End of")[0].split()
    return [part for folder in folders for part in ("-idirafter", folder)]


@cache
def archives(board):
    return [_gcc(board, f"-print-file-name=lib{name}.a").stdout.strip() for name in "mc"]


def _gcc(board, *arguments):
    command = [*Compiler(board, "gcc", bare=True).command, *arguments]
    return subprocess.run(command, input="", capture_output=True, text=True, check=True)
