"""The host's half of the load monitor: it follows a device, shows it, and keeps the log."""
