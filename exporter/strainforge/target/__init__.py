"""Boards, the compiler driver, CPU emulation and the cycle estimate."""
