"""Keeps a lasting kernel from using the old version of a module that has been sent again."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
from typing import Any


def refresh(changed: list[str], work: str, namespace: dict[str, Any]) -> None:
    """Forgets the user's modules if one of them has changed, and points names that came from them at the new ones.

    All of them go, since one that has not changed may hold parts of one that has.
    """
    if not changed:
        return
    files = {name: _file(module) for name, module in list(sys.modules.items()) if name != "__main__"}
    paths = set(changed)
    if paths.isdisjoint(files.values()):
        return
    stale = {
        name: sys.modules.pop(name)
        for name, file in files.items()
        if file.endswith(".py") and (file in paths or (file.startswith(work + os.sep) and "site-packages" not in file))
    }
    for name, module in stale.items():  # a namespace package has no file, yet holds its submodules
        parent, _, child = name.rpartition(".")
        if getattr(sys.modules.get(parent), child, None) is module:
            delattr(sys.modules[parent], child)
    for name, value in list(namespace.items()):
        source, attribute = _origin(value)
        if source in stale and not name.startswith("_"):
            try:
                fresh = importlib.import_module(source)
                namespace[name] = getattr(fresh, attribute) if attribute else fresh
            except Exception as error:
                del namespace[name]
                print(f"{name} is no longer defined: {source} has changed, and gave {error!r}", file=sys.stderr)


def _file(module: object) -> str:
    # Not getattr: lazy modules answer it by importing things.
    file = inspect.getattr_static(module, "__file__", None)
    return os.path.abspath(file) if isinstance(file, str) else ""


def _origin(value: object) -> tuple[str, str]:
    if inspect.ismodule(value):
        return value.__name__, ""
    if (inspect.isfunction(value) or inspect.isclass(value)) and value.__qualname__.isidentifier():
        return value.__module__, value.__qualname__
    return "", ""
