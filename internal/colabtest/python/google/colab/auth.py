"""The user's Google credentials."""

from __future__ import annotations

from . import _message, errors


def authenticate_user(clear_output: bool = True, project_id: str | None = None) -> None:
    """Waits for ever if nobody answers."""
    if not _message.obtain_credentials("auth_user_ephemeral", timeout=None):
        raise errors.Error("the runtime was given no credentials")
