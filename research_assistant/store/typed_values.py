"""Typed values as JSON, with the names of their classes, so that they can be made again."""

import dataclasses
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def as_json(value: Any) -> Any:
    return to_jsonable_python(value, serialize_unknown=True)


def describe_classes(value: Any) -> Any:
    """The shape of a value, with a name in the place of each object; None if it is plain JSON."""
    kind = type(value)
    if value is None or kind in (str, int, float, bool):
        return None
    if kind is dict:
        keys, items = describe_classes(list(value)), describe_classes(list(value.values()))
        return ["dict", keys, items] if keys or items else None
    if kind in _COLLECTIONS.values():
        items = list(map(describe_classes, value))
        return [kind.__name__, *items] if kind is not list or any(items) else None
    return f"{kind.__module__}:{kind.__qualname__}"


def restore_value(plain: Any, classes: Any) -> Any:
    """Rebuild a value from its JSON. An object whose class is not loaded stays plain JSON."""
    if isinstance(classes, list) and classes[0] == "dict":
        keys = restore_value(list(plain), classes[1])
        items = restore_value(list(plain.values()), classes[2])
        return dict(zip(keys, items, strict=True))
    if isinstance(classes, list):
        items = list(map(restore_value, plain, classes[1:]))
        with suppress(TypeError):
            return _COLLECTIONS[classes[0]](items)
        return items
    if classes and (kind := find_class(classes)):
        with suppress(Exception):  # The class may have changed since.
            return TypeAdapter(kind).validate_json(to_json(plain))
    return plain


def find_class(name: str) -> type | None:
    """The class of that name, if it is already loaded. Reading a store never imports a module."""
    module, _, path = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    if not isinstance(found, type):  # One that was defined in a function.
        named = (c for c in _walk_classes(BaseModel) if f"{c.__module__}:{c.__qualname__}" == name)
        return next(named, None)
    is_data = issubclass(found, BaseModel | Enum | tuple) or dataclasses.is_dataclass(found)
    return found if is_data or module in ("datetime", "decimal", "uuid") else None


def _walk_classes(base: type) -> Iterator[type]:
    kind: type
    for kind in reversed(base.__subclasses__()):
        yield kind
        yield from _walk_classes(kind)
