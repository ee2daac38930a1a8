"""Requests from the kernel to the browser."""

from __future__ import annotations

import importlib
import itertools
import time
from pathlib import Path
from typing import Any

from .errors import MessageError

_ids = itertools.count(1)


def ask(kind: str, request: dict[str, Any], timeout: float | None, *, in_cell: bool = False) -> Any:
    """Returns the browser's answer, or None after the timeout. Outside a kernel it fails, as Colab's does.

    Only a request that belongs to a cell names that cell as its parent.
    """
    kernel = importlib.import_module("IPython").get_ipython().kernel
    cell = kernel.get_parent().get("header", {})
    request_id = next(_ids)
    kernel.session.send(
        kernel.iopub_socket,
        "colab_request",
        content={"request": request},
        metadata={"colab_request_type": kind, "colab_msg_id": request_id},
        parent=cell if in_cell else {"header": {"session": cell.get("session", "")}},
    )
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    while time.monotonic() < deadline:
        if not kernel.stdin_socket.poll(50):
            continue
        _, message = kernel.session.recv(kernel.stdin_socket)
        answer = message["content"].get("value") if message else None
        if isinstance(answer, dict) and (answer.get("type"), answer.get("colab_msg_id")) == ("colab_reply", request_id):
            if "error" in answer:
                raise MessageError(answer["error"])
            return answer.get("data")
    return None


def obtain_credentials(kind: str, timeout: float | None) -> bool:
    """Asks for credentials, and reports whether the control plane has then given them to this machine."""
    ask("request_auth", {"authType": kind}, timeout)
    return (Path.home() / ".credentials" / kind).exists()
