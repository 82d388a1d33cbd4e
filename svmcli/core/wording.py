"""Small pieces of messages."""

from __future__ import annotations

import re
from collections.abc import Sequence

# Control codes, and the marks that reverse the direction of text.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def safe(text: str, keep: str = "") -> str:
    """Spell out what a terminal would obey, but for the characters in `keep`."""
    return _UNSAFE.sub(lambda code: code[0] if code[0] in keep else code[0].encode("unicode_escape").decode(), text)


def quoted(text: str) -> str:
    """Show a user's text briefly, with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(quoted, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"
