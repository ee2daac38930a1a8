"""Remove a runtime's folder, from a kernel that was started in it."""

import contextlib
import os
import shutil


def remove(name: str) -> None:
    """Remove the working folder, if it is called name.

    Jupyter starts a kernel in the server's root if the folder has gone, and the root must stay.
    """
    folder = os.getcwd()
    if os.path.basename(folder) != name:
        raise RuntimeError("the kernel did not start in the runtime's folder")
    os.chdir(os.path.dirname(folder))  # Windows removes no folder that is in use
    unlock(folder)
    shutil.rmtree(folder, ignore_errors=True)  # another kernel may be removing it too
    if os.path.exists(folder):
        shutil.rmtree(folder)  # to say why


def unlock(folder: str) -> None:
    """Allow the removal of what the user's code made read-only."""
    for parent, folders, files in os.walk(folder):
        for entry in folders + files if os.name == "nt" else folders:
            path = os.path.join(parent, entry)
            if not os.path.islink(path):
                with contextlib.suppress(OSError):
                    os.chmod(path, 0o700)
