"""Additions to a folder, gathered first and written together. No file loses a byte."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import write_atomically


class Changes:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._contents: dict[Path, bytes] = {}

    def create(self, name: str | Path, text: str, *, placeholder: str | None = None) -> None:
        """Only where there is no such file, or it is still exactly our own `placeholder`."""
        path = self.root / name
        if not os.path.lexists(path) or self.text_of(name) == placeholder:
            self._contents[path] = text.encode()

    def add_lines(self, name: str, heading: str, lines: Iterable[str]) -> None:
        """Appends those that the file lacks, with the file's own line ends."""
        path = (self.root / name).resolve()
        old = path.read_bytes() if path.exists() else b""
        present = {line.strip() for line in self.text_of(name).splitlines()}
        if missing := [line for line in dict.fromkeys(lines) if line not in present]:
            end = b"\r\n" if b"\r\n" in old else b"\n"
            gap = b"" if not old else end if old.endswith(b"\n") else end * 2
            added = b"".join(line.encode() + end for line in (f"# {heading}", *missing))
            self._contents[path] = old + gap + added

    def text_of(self, name: str | Path) -> str:
        """What is on disk now; empty where there is no file."""
        path = self.root / name
        return path.read_text("utf-8", errors="replace") if path.is_file() else ""

    def check(self) -> None:
        folders = {folder for path in self._contents for folder in path.parents}
        in_the_way = sorted(f for f in folders if os.path.lexists(f) and not f.is_dir())
        if in_the_way:
            raise InputError(
                [Problem("is a file where a folder is needed", self._shown(f)) for f in in_the_way],
                "Move it, or start the project in a subfolder. Nothing was written.",
                code="file-exists",
            )

    def write(self) -> Iterator[str]:
        """Yields a line for each file as it is written."""
        for path, content in self._contents.items():
            verb = "updated" if path.exists() else "created"
            write_atomically(path, content, durable=False)
            yield f"{verb:8} {self._shown(path)}"

    def _shown(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()
