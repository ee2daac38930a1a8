"""The machine itself."""

import http.client
import os

from . import errors


def unassign() -> None:
    """Releases this runtime."""
    connection = http.client.HTTPConnection(os.environ["TBE_RUNTIME_ADDR"])
    connection.request("POST", "/unassign")
    if connection.getresponse().status != http.HTTPStatus.OK:
        raise errors.Error("the runtime could not be released")
