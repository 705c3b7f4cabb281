"""The serial protocol: frames, messages, ports, and the link that retries."""
