"""Proof that a device answers as the Python reference does, in time."""
