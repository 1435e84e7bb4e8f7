"""The error that a command reports to its user."""


class CommandError(Exception):
    """A problem whose message alone tells the user what went wrong."""


def one_line(error: BaseException) -> str:
    """Return the type and the first line of an exception."""
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])
