"""Walks the nested objects and lists of a JSON value."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def leaves(value: Any, place: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each value that is not an object, with the keys that lead to it. Lists stay whole."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, (*place, str(key)))
    else:
        yield place, value


def converted(value: Any, convert: Callable[[Any, str], Any], key: str = "") -> Any:
    """Copy a value, passing each scalar in it to `convert`, with the nearest key above it."""
    if isinstance(value, dict):
        return {name: converted(inner, convert, str(name)) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [converted(inner, convert, key) for inner in value]
    return convert(value, key)


def strings_in(value: object) -> Iterator[str]:
    """Yield every string among the values of nested lists and dictionaries."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)
