"""Answers kept in `build/`, keyed by content and by this code. Losing them costs only time."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from benchledger.core.files import read_bytes, write_atomically
from benchledger.core.hashing import hash_bytes, hash_json
from benchledger.spec.fields import WrittenFloat, WrittenInt
from benchledger.spec.yaml_file import YamlFile, parse_yaml

_PACKAGE = Path(__file__).parents[1]


class Cache:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, everything is computed anew."""
        self._folder = folder

    def recall(self, kind: str, key: object, compute: Callable[[], bytes]) -> bytes:
        """`key` is a JSON value that holds, or hashes, all that the answer depends on."""
        if self._folder is None:
            return compute()
        name = _name(kind, key)
        path = f"{self._folder}/{kind}/{name}"
        with suppress(OSError):
            checksum, _, answer = read_bytes(path).partition(b"\n")
            if checksum == _checksum(name, answer):
                return answer
        answer = compute()
        with suppress(OSError):
            write_atomically(Path(path), _checksum(name, answer) + b"\n" + answer, durable=False)
        return answer


def _name(kind: str, key: object) -> str:
    return hash_json([kind, key, _code_version()])


def _checksum(name: str, answer: bytes) -> bytes:
    return hash_bytes(name.encode() + answer).encode()


@cache
def _code_version() -> str:
    """The source itself, since a version number does not move with every edit."""
    sources = (
        f"{folder}/{name}"
        for folder, _, names in os.walk(_PACKAGE)
        if not folder.endswith("__pycache__")
        for name in names
    )
    return hash_json(sorted(hash_bytes(read_bytes(path)) for path in sources))


def recalled_yaml(cache: Cache, text: str, name: str, first_line: int) -> YamlFile:
    """What `parse_yaml` gives. Its errors are raised anew each time."""

    def compute() -> bytes:
        file = parse_yaml(text, name, first_line)
        return json.dumps([_packed(file.data), list(file.lines.items())]).encode()

    data, lines = json.loads(cache.recall("yaml", [text, first_line], compute))
    return YamlFile(name, first_line, _unpacked(data), {tuple(at): line for at, line in lines})


def _packed(value: Any) -> Any:
    """JSON would forget how a number was written, so lists and numbers say which they are."""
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
