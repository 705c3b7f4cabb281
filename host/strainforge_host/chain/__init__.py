"""The load monitor on the device: its config, its records and totals, and their reference."""
