"""`bench sync`: brings the bound numbers of every listed file up to date."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import encode_like, write_atomically
from benchledger.core.numbers import counted
from benchledger.core.record import Record
from benchledger.documents.bindings import Binding, bindings_in, rewritten, unqualified
from benchledger.documents.library import Library
from benchledger.documents.lookups import one_line
from benchledger.documents.markers import (
    GENERATED,
    ListedFile,
    listed_files,
    marker_for,
    read_listed,
)
from benchledger.documents.standing import lapse_of
from benchledger.spec.config import CONFIG_NAME

LIST_IT = "Add the file to `gate.files` in bench.yaml, and run `bench sync`."


class Update(Record):
    file: str
    line: int
    target: str
    old: str
    new: str


class SyncReport(Record):
    files: tuple[str, ...]
    bound: int
    """Bound numbers and tables, stale or not."""
    stale: tuple[Update, ...]
    written: bool
    """The stale ones were rewritten. Never when there are `problems`."""
    withheld: tuple[Update, ...] = ()
    """Numbers of withdrawn or blocked findings that were taken out, whatever the `problems`."""
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]

    @property
    def passed(self) -> bool:
        return not self.problems and (self.written or not self.stale)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {"passed": self.passed} | self.model_dump(mode="json")


def sync(
    library: Library, blocking_rules: Callable[[Library, str], list[str]], *, check: bool
) -> SyncReport:
    """`blocking_rules` says what the gate holds against a finding."""
    root, names = library.workspace.root, listed_files(library.workspace)
    held_against = cache(lambda slug: blocking_rules(library, slug))
    problems: list[Problem] = []
    files: dict[ListedFile, list[Binding]] = {}
    for file in (read_listed(root, name) for name in names):
        try:
            files[file] = bindings_in(library, file, lambda slug: bool(held_against(slug)))
        except InputError as error:
            problems += error.problems
    bound = [(file.name, binding) for file, bindings in files.items() for binding in bindings]
    problems += [_problem(name, binding) for name, binding in bound if binding.error]
    stale = [(name, binding) for name, binding in bound if binding.is_stale]
    warnings = [
        _reminder(file.name, *need)
        for file, bindings in files.items()
        for need in unqualified(rewritten(file.text, bindings), bindings)
    ]
    warnings += _blocked(library, bound, held_against)
    warnings += [replace(p, cause=f"{p.cause} {LIST_IT}") for p in unlisted_files(library)]
    for file, bindings in () if check else files.items():
        # A broken marker elsewhere must not keep a withdrawn number on show.
        text = rewritten(file.text, [b for b in bindings if b.withheld or not problems])
        if text != file.text:
            path = (root / file.name).resolve()
            write_atomically(path, encode_like(path.read_bytes(), text))
    return SyncReport(
        files=tuple(names),
        bound=len(bound),
        stale=tuple(_update(*each) for each in stale),
        written=bool(stale) and not check and not problems,
        withheld=tuple(_update(name, b) for name, b in stale if b.withheld and not check),
        problems=tuple(problems),
        warnings=tuple(warnings),
    )


def unlisted_files(library: Library) -> Iterator[Problem]:
    """Files in git that bind numbers, and that `gate.files` leaves out."""
    workspace, root = library.workspace, library.workspace.root
    if workspace.git is None:
        return
    listed = {(root / name).resolve() for name in listed_files(workspace)}
    data = [d.path for d in workspace.config.datasets.values() if not d.path.startswith(".")]
    for name in workspace.git.files_matching("<!--[[:space:]]*bench ", [*GENERATED, *data]):
        in_another_project = any((root / f / CONFIG_NAME).exists() for f in Path(name).parents[:-1])
        if in_another_project or (root / name).resolve() in listed:
            continue
        try:
            bindings = bindings_in(library, read_listed(root, name))
        except InputError:
            continue  # Text that only resembles markers, as in a program or a template.
        if ours := [
            b for b in bindings if name.endswith(".md") or b.marker.slug in library.findings
        ]:
            wrong = sum(binding.is_stale or bool(binding.error) for binding in ours)
            cause = f"{name} has {counted(len(ours), 'bound number')}, and is not in `gate.files`."
            today = f" The ledger does not support {wrong} as shown." if wrong else ""
            yield Problem(cause + today, name, ours[0].marker.line)


def _blocked(
    library: Library, bound: list[tuple[str, Binding]], held_against: Callable[[str], list[str]]
) -> Iterator[Problem]:
    """Once for each finding, at its first number."""
    first = {b.marker.slug: (name, b.marker.line) for name, b in reversed(bound) if b.withheld}
    for slug, place in reversed(first.items()):
        lapse = lapse_of(library, library.findings[slug])
        if not (lapse and lapse.withdrawn):
            yield Problem(
                f"the gate blocks {slug} ({', '.join(held_against(slug))}), so its numbers are "
                f"withheld. `bench publish-gate {slug}` says why; once it passes, sync again.",
                *place,
            )


def _update(name: str, binding: Binding) -> Update:
    marker, old, new = binding.marker, binding.shown.strip(), binding.wanted.strip()
    return Update(file=name, line=marker.line, target=marker.target, old=old, new=new)


def _problem(name: str, binding: Binding) -> Problem:
    return Problem(f"{binding.marker.target}: {one_line(binding.error)}", name, binding.marker.line)


def _reminder(name: str, binding: Binding, target: str, qualifier: str) -> Problem:
    cause = (
        f"the file does not show the qualifier {qualifier!r}, so the gate will block. "
        f"Add `{marker_for(target)}` and sync again."
    )
    return Problem(cause, name, binding.marker.line)
