"""The exception and warning types whose messages are shown to users."""


class InputError(ValueError):
    """The data or a parameter is invalid. The message names the cause and the remedy."""


class InputWarning(UserWarning):
    """The input is usable, but may not be interpreted as intended. The message names the cause."""
