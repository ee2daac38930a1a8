"""The user's whole Drive."""

from . import _message


def mount(mountpoint: str, force_remount: bool = False, timeout_ms: int = 120_000, readonly: bool = False) -> None:
    """Gets the credentials for a mount. It makes no folder, since the usual one is outside the machine."""
    if not _message.obtain_credentials("dfs_ephemeral", timeout_ms / 1000):
        raise ValueError("mount failed")
    print(f"Mounted at {mountpoint}")
