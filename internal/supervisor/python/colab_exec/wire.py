"""Carries calls over the Jupyter protocol.

A call is an execute_request with no code and our key in its metadata. Its answer is the execute_reply,
sent whenever the result is ready. So the kernel stays free, an answer goes to its caller alone, Jupyter's
rate limit on output does not apply, and a kernel that has lost its supervisor says so with an ordinary reply.
"""

from __future__ import annotations

import asyncio
import base64
import json
import zlib
from collections.abc import Awaitable, Callable
from typing import Any

from .errors import describe

KEY = "colab_exec"
_PACK_ABOVE = 2048


class Wire:
    """Takes our calls out of a kernel's execute requests."""

    def __init__(
        self,
        kernel: Any,
        dispatch: Callable[[str, dict[str, Any]], Awaitable[object]],
        unstage: Callable[[dict[str, Any]], bytes],
    ) -> None:
        self._kernel, self._dispatch, self._unstage = kernel, dispatch, unstage
        self._tasks: set[asyncio.Task[None]] = set()
        self._busy = False
        self._execute = kernel.shell_handlers["execute_request"]
        self._publish = kernel._publish_status
        kernel.shell_handlers["execute_request"] = self._receive
        kernel._publish_status = self._publish_status

    def show_busy(self, busy: bool) -> None:
        """Sets the state that Jupyter reports. Colab looks at it to tell a working runtime from an idle one."""
        if busy != self._busy:
            self._busy = busy
            state = {"execution_state": "busy" if busy else "idle"}
            self._kernel.session.send(self._kernel.iopub_socket, "status", state)

    def _publish_status(self, status: str, *args: Any, **kwargs: Any) -> None:
        # Jupyter opens a new socket only once the kernel has published something, so "busy" still goes out.
        if status != "idle" or not self._busy:
            self._publish(status, *args, **kwargs)

    def _receive(self, stream: Any, sender: Any, message: dict[str, Any]) -> Any:
        if KEY not in message["metadata"]:
            return self._execute(stream, sender, message)
        task = asyncio.ensure_future(self._answer(stream, sender, message))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return None

    async def _answer(self, stream: Any, sender: Any, message: dict[str, Any]) -> None:
        call = message["metadata"].pop(KEY)
        try:
            answer = _encode(await self._dispatch(call["name"], self._decode(call)))
        except Exception as error:
            answer = {"error": describe(error)}
        content = {"status": "ok", "execution_count": 0, "user_expressions": {}, "payload": [], KEY: answer}
        self._kernel.session.send(stream, "execute_reply", content, parent=message, ident=sender)

    def _decode(self, call: dict[str, Any]) -> Any:
        if "staged" in call:
            return json.loads(self._unstage(call["staged"]))
        if "packed" in call:
            return json.loads(zlib.decompress(base64.b64decode(call["packed"])))
        return json.loads(call["text"])


def _encode(result: object) -> dict[str, Any]:
    text = json.dumps(result, separators=(",", ":"))
    if len(text) <= _PACK_ABOVE:
        return {"text": text}
    return {"packed": base64.b64encode(zlib.compress(text.encode(), 1)).decode()}
