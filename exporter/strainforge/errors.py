"""The one exception that users are meant to see."""


class StrainforgeError(ValueError):
    """Bad input or set-up. The message names the cause and the cure."""
