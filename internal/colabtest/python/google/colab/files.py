"""Files to and from the browser."""

import importlib
import json
import os

from . import output


def upload() -> dict[str, bytes]:
    """Asks the browser for files, and waits for ever if nobody answers."""
    output.eval_js("google.colab._files._uploadFiles()")
    return {}


def download(filename: str) -> None:
    """Only displays a script, so without a browser it succeeds and delivers nothing."""
    if not os.path.exists(filename):
        raise FileNotFoundError(f"Cannot find file: {filename}")
    display = importlib.import_module("IPython.display")
    display.display(display.Javascript(f"download({json.dumps(filename)})"))
