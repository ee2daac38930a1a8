"""The exceptions that the package shares."""


class Error(Exception):
    """The base of the others."""


class MessageError(Error):
    """The browser answered a request with an error."""
