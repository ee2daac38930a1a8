"""A cell's output frame in the browser."""

from __future__ import annotations

from typing import Any

from . import _message


def eval_js(script: str, ignore_result: bool = False, timeout_sec: float | None = None) -> Any:
    """By default, waits for ever if nobody answers."""
    return _message.ask("cell_javascript_eval", {"script": script}, 0 if ignore_result else timeout_sec, in_cell=True)
