"""The user's whole Drive."""

import os
import time
from pathlib import Path

from . import _message


def mount(mountpoint: str, force_remount: bool = False, timeout_ms: int = 120_000, readonly: bool = False) -> None:
    """Gets the credentials for a mount. It makes no folder, since the usual one is outside the machine."""
    if not _message.obtain_credentials("dfs_ephemeral", timeout_ms / 1000):
        raise ValueError("mount failed")
    print(f"Mounted at {mountpoint}")


def flush_and_unmount(timeout_ms: int = 24 * 60 * 60 * 1000) -> None:
    """Uploads what waits in ~/drive-cache to the folder that COLABTEST_DRIVE names. That takes a moment."""
    time.sleep(0.5)
    for file in (Path.home() / "drive-cache").glob("*"):
        (Path(os.environ["COLABTEST_DRIVE"]) / file.name).write_bytes(file.read_bytes())
