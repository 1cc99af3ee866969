"""`bench sync`: brings the bound numbers of every listed file up to date."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from benchledger.core.errors import InputError, Problem
from benchledger.core.files import encode_like, write_atomically
from benchledger.core.record import Record
from benchledger.core.text import counted
from benchledger.documents.bindings import BoundFile
from benchledger.documents.library import Library
from benchledger.documents.lookups import one_line
from benchledger.documents.markers import GENERATED, listed_files, marker_for, read_listed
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
    """How many numbers and tables are bound, whether stale or not."""
    stale: tuple[Update, ...]
    written: bool
    """True if the stale numbers were rewritten, which they are not if there are `problems`."""
    withheld: tuple[Update, ...] = ()
    """The numbers of withdrawn or blocked findings. They are removed even if there are problems."""
    problems: tuple[Problem, ...]
    warnings: tuple[Problem, ...]

    @property
    def passed(self) -> bool:
        return not self.problems and (self.written or not self.stale)

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return {"passed": self.passed} | self.model_dump(mode="json")


def sync(
    library: Library, blocking_rules: Callable[[Library, str], list[str]], *, check: bool
) -> SyncReport:
    """Update the bound numbers. `blocking_rules` lists the rules that block a finding."""
    root, names = library.workspace.root, listed_files(library.workspace)
    rules_against = cache(lambda slug: blocking_rules(library, slug))
    files, problems, warnings, stale, withheld = [], list[Problem](), [], [], []
    for name in names:
        text = read_listed(root, name)
        try:
            files.append(BoundFile(library, name, text, lambda slug: bool(rules_against(slug))))
        except InputError as error:
            problems += error.problems
    blocked: dict[str, Problem] = {}
    for file in files:
        for binding in file.bindings:
            slug, target, line = binding.marker.slug, binding.marker.target, binding.marker.line
            if binding.error:
                problems.append(Problem(f"{target}: {one_line(binding.error)}", file.name, line))
            if binding.is_stale:
                old, new = binding.shown.strip(), binding.wanted.strip()
                stale.append(Update(file=file.name, line=line, target=target, old=old, new=new))
                withheld += stale[-1:] if binding.withheld and not check else []
            if binding.is_blocked:
                cause = f"the gate blocks {slug} ({', '.join(rules_against(slug))}), so its "
                cause += f"numbers are withheld. `bench publish-gate {slug}` says why."
                blocked.setdefault(slug, Problem(cause, file.name, line))
        for marker, target, qualifier in file.missing_qualifiers():
            cause = f"the file does not show the qualifier {qualifier!r}, so the gate will block."
            remedy = f"Add `{marker_for(target)}` and sync again."
            warnings.append(Problem(f"{cause} {remedy}", file.name, marker.line))
    unlisted = [replace(p, cause=f"{p.cause} {LIST_IT}") for p in unlisted_files(library)]
    for file in () if check else files:
        # A broken marker elsewhere must not keep a withdrawn number on show.
        if (new := file.rewritten(only_withheld=bool(problems))) != file.text:
            path = (root / file.name).resolve()
            write_atomically(path, encode_like(path.read_bytes(), new))
    return SyncReport(
        files=tuple(names),
        bound=sum(len(file.bindings) for file in files),
        stale=tuple(stale),
        written=bool(stale) and not check and not problems,
        withheld=tuple(withheld),
        problems=tuple(problems),
        warnings=(*warnings, *blocked.values(), *unlisted),
    )


def unlisted_files(library: Library) -> Iterator[Problem]:
    """Report the files in git that have bound numbers but are not in `gate.files`."""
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
            found = BoundFile(library, name, read_listed(root, name)).bindings
        except InputError:
            continue  # The text only resembles markers, as in a program or a template.
        if ours := [b for b in found if name.endswith(".md") or b.marker.slug in library.findings]:
            wrong = sum(binding.is_stale or bool(binding.error) for binding in ours)
            cause = f"{name} has {counted(len(ours), 'bound number')}, and is not in `gate.files`."
            today = f" The ledger does not support {wrong} as shown." if wrong else ""
            yield Problem(cause + today, name, ours[0].marker.line)
