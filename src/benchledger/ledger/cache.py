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
from benchledger.spec.fields import WrittenFloat, WrittenInt
from benchledger.spec.yaml_file import YamlFile, parse_yaml

Value = TypeVar("Value")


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
        return [_packed(file.data), list(file.lines.items())]

    data, lines = cache.recall_json("yaml", [text, first_line], compute)
    return YamlFile(name, first_line, _unpacked(data), {tuple(at): line for at, line in lines})


def _packed(value: Any) -> Any:
    """Encode a YAML value as JSON, keeping the way each number was written."""
    if isinstance(value, dict):
        return {key: _packed(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return ["list", [_packed(inner) for inner in value]]
    if isinstance(value, WrittenInt | WrittenFloat):
        return ["int" if isinstance(value, int) else "float", value.text]
    return value


def _unpacked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unpacked(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "list":
        return [_unpacked(inner) for inner in content]
    return WrittenInt(content) if kind == "int" else WrittenFloat(content)
