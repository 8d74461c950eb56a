"""Errors that users are meant to read."""


class InputError(ValueError):
    """Bad input or options. The message is one line that names the cause and the remedy."""


class ClusterError(RuntimeError):
    """The cluster failed, not the input: committed work is intact and the run can be resumed."""
