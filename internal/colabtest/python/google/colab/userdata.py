"""The secrets that the user keeps in Colab."""

from . import _message, errors


class SecretNotFoundError(errors.Error):
    """There is no secret of that name."""


class NotebookAccessError(errors.Error):
    """The notebook may not read the secret."""


class TimeoutException(errors.Error):
    """Nobody answered."""


def get(key: str) -> str:
    answer = _message.ask("GetSecret", {"key": key}, timeout=10)
    if not answer:
        raise TimeoutException(f"Requesting secret {key} timed out.")
    if not answer.get("exists"):
        raise SecretNotFoundError(f"Secret {key} does not exist.")
    if not answer.get("access"):
        raise NotebookAccessError(f"Notebook does not have access to secret {key}.")
    return str(answer.get("payload", ""))
