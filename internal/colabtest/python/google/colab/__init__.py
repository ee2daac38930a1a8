"""A small likeness of Colab's package: the calls that need a browser, and the requests that they send."""

from . import auth, drive, errors, files, output, runtime, userdata

__all__ = ["auth", "drive", "errors", "files", "output", "runtime", "userdata"]
