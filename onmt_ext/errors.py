"""The one exception that commands report as a line of text, with no traceback."""


class UsageError(Exception):
    """A mistake in the user's options or files. The message names the cause."""
