"""Small pieces of messages."""

from __future__ import annotations

from collections.abc import Sequence


def quoted(text: str) -> str:
    """Show a user's text briefly, with control characters spelled out."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(map(quoted, texts[:most]))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"
