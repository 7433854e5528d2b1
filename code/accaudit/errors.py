"""The ways in which a command stops short."""


class ModelError(ValueError):
    """The file is not a usable model. The message names the cause."""


class NotUnderstood(Exception):
    """An operator is valid, but its sum cannot be bounded. The message gives the reason."""


class InputError(ValueError):
    """A file of samples does not suit the model. The message says what would."""


class NoWitness(ValueError):
    """There is no input to show for this layer and kind. The message gives the reason."""


class RuntimeRefusal(RuntimeError):
    """The runtime cannot load or run a model. The message quotes it."""


class RuntimeAbort(RuntimeRefusal):
    """The runtime ended its own process. The message gives the signal and its last words."""
