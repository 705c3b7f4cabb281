"""Boards, their compilers, and an emulator that runs and prices their machine code."""
