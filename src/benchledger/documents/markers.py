"""The files of `gate.files`, and the `<!-- bench TARGET -->` markers in them."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import read_text
from benchledger.documents.markdown_code import line_at, without_code
from benchledger.ledger.workspace import Workspace

_MARKER = re.compile(r"<!--\s*(?:/\s*bench|bench\s+(?P<target>[^<>]*?))\s*-->", re.I)
_TARGET = re.compile(r"(?P<slug>[\w.-]+)(?:/(?P<lookup>[\w.-]+)|\s+(?P<block>table|macros))")
_BLANK_LINE = re.compile(r"\n[ \t]*\r?\n")
_FORM = "`<!-- bench FINDING/NAME.FIELD -->` or `<!-- bench FINDING table -->`"


@dataclass(frozen=True)
class Marker:
    slug: str
    lookup: str | None
    """`NAME` or `NAME.FIELD`; None for a block about the whole finding."""
    block: str | None
    """`table`, or `macros` in a LaTeX file."""
    line: int
    start: int
    end: int
    """`start` and `end` enclose what lies between the two comments."""

    @property
    def target(self) -> str:
        return f"{self.slug}/{self.lookup}" if self.lookup else f"{self.slug} {self.block}"


def marker_for(target: str) -> str:
    return f"<!-- bench {target} --><!-- /bench -->"


def find_markers(text: str, name: str) -> list[Marker]:
    """InputError where the comments do not pair up: rewriting would then eat the author's prose."""
    markers, problems = [], []
    comments = list(_MARKER.finditer(without_code(text)))
    for position, comment in enumerate(comments):
        line = line_at(text, comment.start())
        if comment["target"] is None:
            if position == 0 or comments[position - 1]["target"] is None:
                problems.append(Problem(f"`<!-- /bench -->` follows no {_FORM}", name, line))
            continue
        target = _TARGET.fullmatch(comment["target"])
        closing = next((c for c in comments[position + 1 :][:1] if c["target"] is None), None)
        if target is None:
            # With no closing comment, this is some other comment that starts with "bench".
            if closing:
                problems.append(Problem(f"`{comment[0]}` should be {_FORM}", name, line))
        elif closing is None or (
            target["lookup"] and _BLANK_LINE.search(text[comment.end() : closing.start()].strip())
        ):
            problems.append(Problem(f"`{comment[0]}` has no `<!-- /bench -->`", name, line))
        else:
            slug, lookup, block = target.groups()
            markers.append(Marker(slug, lookup, block, line, comment.end(), closing.start()))
    if problems:
        raise InputError(
            problems,
            "Give each bound number one opening and one closing comment.",
            code="unpaired-marker",
        )
    return markers


GENERATED = ("ledger/", "build/", "public/", "artifacts/")


@dataclass(frozen=True)
class ListedFile:
    name: str
    text: str
    """With its own line ends, and its byte-order mark if it has one."""


def listed_files(workspace: Workspace) -> list[str]:
    """Paths from the root. An absent file is kept, to be reported, unless it is the README."""
    root = workspace.root
    names: dict[Path, str] = {}
    for entry in workspace.config.gate.files:
        for name in _matches(root, entry):
            names.setdefault((root / name).resolve(), name)
    return list(names.values())


def read_listed(root: Path, name: str) -> ListedFile:
    return ListedFile(name, read_text(root / name, name, "Correct `gate.files` in bench.yaml."))


def _matches(root: Path, entry: str) -> list[str]:
    path = root / entry
    if path.is_file():
        return [entry]
    if not path.is_dir() and not any(character in entry for character in "*?["):
        return [] if entry == "README.md" else [entry]
    pattern = f"{glob.escape(entry)}/**/*.md" if path.is_dir() else entry
    # Unlike Path.glob, this leaves hidden folders such as `.venv` alone.
    found = glob.glob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    names = (Path(name).as_posix() for name in found if (root / name).is_file())
    return sorted(name for name in names if not name.startswith(GENERATED))
