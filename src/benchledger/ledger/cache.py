"""Caches computed values in `build/`, keyed by their inputs and by benchledger's own source."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from benchledger.core.files import read_bytes, write_atomically
from benchledger.core.hashing import hash_bytes, hash_json
from benchledger.core.json_values import converted
from benchledger.spec.fields import WrittenFloat, WrittenInt, as_text
from benchledger.spec.yaml_file import YamlFile, parse_yaml

Value = TypeVar("Value")
_TYPES = {kind.__name__: kind for kind in (str, WrittenInt, WrittenFloat)}


class Cache:
    def __init__(self, folder: Path | None) -> None:
        """With no folder, nothing is cached."""
        self._folder = folder

    def recall(self, kind: str, key: object, compute: Callable[[], bytes]) -> bytes:
        """Return the cached value, or compute it. `key` must cover all of its inputs."""
        if self._folder is None:
            return compute()
        name = hash_json([kind, key, _code_version()])
        path = self._folder / kind / name
        with suppress(OSError):
            checksum, _, answer = read_bytes(path).partition(b"\n")
            if checksum == _checksum(name, answer):
                return answer
        answer = compute()
        with suppress(OSError):
            write_atomically(path, _checksum(name, answer) + b"\n" + answer, durable=False)
        return answer

    def recall_json(self, kind: str, key: object, compute: Callable[[], Value]) -> Value:
        """Like `recall`, for a value that JSON can hold. Tuples come back as lists."""
        value: Value = json.loads(self.recall(kind, key, lambda: json.dumps(compute()).encode()))
        return value


def _checksum(name: str, answer: bytes) -> bytes:
    return hash_bytes(name.encode() + answer).encode()


@cache
def _code_version() -> str:
    """Hash benchledger's source, since its version number does not change with every edit."""
    walked = os.walk(Path(__file__).parents[1])
    files = (f"{top}/{n}" for top, _, names in walked if "__pycache__" not in top for n in names)
    return hash_json(sorted(hash_bytes(read_bytes(file)) for file in files))


def recalled_yaml(cache: Cache, text: str, name: str, first_line: int) -> YamlFile:
    """Parse YAML through the cache. Errors are not cached."""

    def compute() -> list[Any]:
        file = parse_yaml(text, name, first_line)
        return [converted(file.data, _packed), list(file.lines.items())]

    data, lines = cache.recall_json("yaml", [text, first_line], compute)
    places = {tuple(at): line for at, line in lines}
    return YamlFile(name, first_line, converted(data, _unpacked), places)


def _packed(value: Any, _key: str) -> Any:
    """Write text or a number after its type's name, to keep the way that a number was written."""
    return f"{type(value).__name__} {as_text(value)}" if type(value) in _TYPES.values() else value


def _unpacked(value: Any, _key: str) -> Any:
    name, _, text = str(value).partition(" ")
    return _TYPES[name](text) if name in _TYPES else value
