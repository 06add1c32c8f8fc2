"""Failures that a user can act on. Each message is one line that names the cause."""


class SeesayError(Exception):
    """A failure that the command line prints without a traceback."""


class UsageError(SeesayError):
    """The request itself is wrong: an empty query, an unknown setting."""


class PhotoError(SeesayError):
    """One photo cannot be read. Jobs over many photos skip it and go on."""
