"""Rebuilding frozen values from a model file's JSON, which may be damaged or hostile."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, TypeVar

T = TypeVar("T")
_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "None": type(None)}


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


def checked(value: Any, annotation: str, what: str) -> Any:
    """Return `value` if it has the annotated type, such as `str | None` or `tuple[float, ...]`."""
    if annotation.startswith("tuple["):
        require(type(value) is list, what)
        return tuple(checked(item, annotation[6:-6], what) for item in value)
    require(any(type(value) is _TYPES[name] for name in annotation.split(" | ")), what)
    require(type(value) is not float or math.isfinite(value), what)
    require(type(value) is not int or 0 <= value <= 2**31, what)
    return value


def to_fields(value: Any) -> dict[str, Any]:
    found = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {name: list(item) if isinstance(item, tuple) else item for name, item in found.items()}


def from_fields(kind: type[T], obj: Any) -> T:
    require(type(obj) is dict, kind.__name__)
    fields = dataclasses.fields(kind)  # type: ignore[arg-type]
    return kind(**{field.name: checked(obj[field.name], str(field.type), field.name) for field in fields})
