"""Readable views of a log."""

from __future__ import annotations

import json
from collections.abc import Iterator

from .log import SEGMENT, Log
from .screen import Screen

_MOST_SCANNED = 2 << 20  # for one page, however much of it collapses
_WORST_ESCAPE = 6  # JSON's bytes for one control character


def page(log: Log, cursor: int, limit: int) -> tuple[str, int]:
    """Returns the text from a cursor on, within limit bytes as JSON, and the next cursor."""
    screen, text, stop = Screen(limit), "", min(log.size, cursor + _MOST_SCANNED)
    while cursor < stop and (step := (limit - _cost(text)) // _WORST_ESCAPE) > 32:
        pairs, cursor = log.read(cursor, step)
        screen.write("".join(text for _, text in pairs))
        text = screen.clip().text()
    return text, min(cursor, log.size)


def latest(log: Log, limit: int) -> tuple[str, bool]:
    """Returns the end of the text, within limit bytes as JSON, and whether that is all of it."""
    start = max(0, log.size - 64 * limit)
    screen = Screen(limit)
    for _, text in replay(log, start, log.size):
        screen.write(text)
    clip = screen.clip()
    whole = text = clip.tail if clip.omitted else clip.text()
    while (excess := _cost(text) - limit) > 0:
        text = text[excess // _WORST_ESCAPE + 1 :]
    if start == 0 and not clip.omitted and text == whole:
        return text, True
    return text.partition("\n")[2] or text, False


def replay(log: Log, cursor: int, end: int) -> Iterator[tuple[str, str]]:
    """Yields the (stream, text) pairs between two cursors."""
    while cursor < min(end, log.size):
        pairs, cursor = log.read(cursor, min(SEGMENT, end - cursor))
        yield from pairs


def _cost(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode(errors="replace"))
