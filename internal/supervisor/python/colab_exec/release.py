"""How each kind of runtime releases itself."""

from __future__ import annotations

import contextlib
import http.client
import os
import shutil
import signal

from . import processes

# Taken at import, since the watchdog has it from the supervisor, whose parent is the Jupyter server.
_SERVER = int(os.environ.setdefault("COLAB_EXEC_SERVER_PID", str(os.getppid())))


def release(kind: str, state: str, machine: str) -> bool:
    """Ends the runtime, and reports whether that worked."""
    if kind == "colab":
        return _unassign()
    processes.kill(machine)
    if kind == "local":
        with contextlib.suppress(ProcessLookupError):
            os.kill(_SERVER, signal.SIGTERM)
        shutil.rmtree(os.environ["COLAB_EXEC_RUNTIME_DIR"], ignore_errors=True)
    else:
        shutil.rmtree(os.path.dirname(state), ignore_errors=True)
    return True


def _unassign() -> bool:
    """Asks the machine's manager, as google.colab.runtime.unassign does."""
    try:
        with contextlib.closing(http.client.HTTPConnection(os.environ["TBE_RUNTIME_ADDR"], timeout=20)) as manager:
            manager.request("POST", "/unassign")
            return manager.getresponse().status == 200
    except (KeyError, OSError, http.client.HTTPException):
        return False
