"""`bench site`: generates the pages, has MkDocs build them, and puts the site in `public/`."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import TypeAdapter

from benchledger.core.errors import InputError, Problem
from benchledger.core.text import counted, some_of
from benchledger.ledger.workspace import Workspace
from benchledger.site import addresses
from benchledger.site.generate import generate
from benchledger.site.hosting.mkdocs_build import Build
from benchledger.site.hosting.settings import PAGES
from benchledger.site.rendering import File
from benchledger.site.views.overview import Overview
from benchledger.site.views.prose import own_page

PLAIN_SITE = "build/site"
"""Holds all the pages as Markdown in `docs/`, beside a `mkdocs.yml` that needs no plugin."""
PUBLIC = "public"

_FOREIGN = "holds files that `bench site` did not write, and would delete"
_BUILT_NOTE = ".benchledger"
"""Marks a folder as built by `bench site`, and lists what it published."""
_CONTENTS = TypeAdapter(dict[str, list[str]])
_LEFT_ALONE = (".git", ".gitkeep", ".gitignore", ".DS_Store", _BUILT_NOTE)
_OF_ITEMS = {"ids": "the item ids of", "text": "free text from the trials and runs of"}


@dataclass(frozen=True)
class BuiltSite:
    index: Path
    """The home page."""
    blocked: tuple[str, ...]
    """The findings that are shown without their prose and numbers."""
    warnings: tuple[str, ...]
    refusals: tuple[str, ...]
    """What MkDocs's strict mode objects to in the team's own pages and settings."""
    public: dict[str, list[str]]
    """The names of all that is published, by kind: `finding`, `decision`, `experiment`, `round`
    and `dataset`. `ids` and `text` have the experiments whose item ids and free text are shown."""
    newly_public: dict[str, list[str]]
    """The part of `public` that the previous build in this folder did not have."""
    left_out: dict[str, int]
    """How many of each kind are not published."""

    @property
    def summary(self) -> list[str]:
        """Say what is published, what is new since the last build, and how much is left out."""
        news = "all of it" if self.newly_public == self.public else _listed(self.newly_public)
        lines = [f"Public: {_listed(self.public)}."]
        lines += [f"Newly public: {news}."] if self.public else []
        if left_out := ", ".join(counted(count, kind) for kind, count in self.left_out.items()):
            rule = "is published once a finding cites it, or if it says `publish: true`"
            lines.append(f"Not public: {left_out}. An experiment {rule}.")
        return lines


def _listed(contents: dict[str, list[str]]) -> str:
    def phrase(kind: str, names: list[str]) -> str:
        if kind in _OF_ITEMS:
            return f"{_OF_ITEMS[kind]} {some_of(names)}"
        count = counted(len(names), kind)
        return count if kind == "round" and names[1:] else f"{count} ({some_of(names)})"

    return "; ".join(phrase(*each) for each in contents.items()) or "nothing"


def publish(workspace: Workspace) -> BuiltSite:
    """Build the site in `public/`, unless that would delete files that the team made."""
    target = workspace.root / PUBLIC
    if target.exists() and not (target / _BUILT_NOTE).is_file():
        if not target.is_dir():
            problem = Problem("is a file, where the site belongs", PUBLIC)
            raise InputError(problem, "Rename it.", code="file-exists")
        if names := sorted(path.name for path in target.iterdir() if path.name not in _LEFT_ALONE):
            raise InputError(
                Problem(f"{_FOREIGN}: {some_of(names)}", PUBLIC),
                f"Move them to {PAGES}/, whose files are published with the site, or keep the "
                "benchmarks in a subfolder with its own bench.yaml. If it is an old build of this "
                "site, delete it.",
                code="foreign-files",
            )
    return build(workspace, workspace.root / PLAIN_SITE, target, preview=False)


def build(workspace: Workspace, plain: Path, target: Path, *, preview: bool) -> BuiltSite:
    """Write Markdown to `plain` and build it. `target` changes only if the build completes."""
    _remove_old_pages(workspace.root)
    site = Overview(workspace, preview=preview)
    (scratch := workspace.root / "build").mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="site-", dir=scratch) as built:
        job = Build(site.settings, plain / "docs", Path(built))
        _fill(plain / "docs", _all_files(site, job))
        job.run(site.updated)
        (plain / "mkdocs.yml").write_bytes(site.settings.plain(job.settings.nav))
        public, before = site.public.contents, {}
        with suppress(OSError, ValueError):
            before = _CONTENTS.validate_json((target / _BUILT_NOTE).read_bytes())
        _replace_folder(target, Path(built), public)
    site.warnings += (f"Left out: {e.problems[0]}" for e in site.library.unreadable.values())
    for path, amendment in site.public.amendments.items():
        if site.public.private_items.are_named_in(amendment.reason):
            hidden = "The site hides the id, but not what is said of it."
            site.warnings.append(f"{path}: the reason names a private item. {hidden}")
    news = {kind: sorted({*names} - {*before.get(kind, ())}) for kind, names in public.items()}
    return BuiltSite(
        index=target / "index.html",
        blocked=tuple(view.slug for view in site.with_status("blocked")),
        warnings=tuple(dict.fromkeys(site.warnings)),
        refusals=tuple(job.refusals),
        public=public,
        newly_public={kind: names for kind, names in news.items() if names},
        left_out=site.public.left_out,
    )


def _all_files(site: Overview, job: Build) -> Iterator[File]:
    """Yield the generated files, then the team's. A team file overrides a generated one."""
    taken = {file.dest_uri for file in job.team_files}
    for name, content in generate(site, job.search_entries):
        if addresses.of_source(name) in taken:
            job.refusals.append(f"{PAGES}/{name} hides a generated page. Rename it.")
        else:
            yield name, content
    for file in job.team_files:
        content = file.content_bytes
        if file.is_documentation_page():
            with suppress(UnicodeError):  # MkDocs reports it.
                content = own_page(site, file.src_uri, file.content_string).encode()
        yield file.src_uri, content


def _remove_old_pages(root: Path) -> None:
    """Delete the pages that release 0.2 generated, which would be mistaken for the team's."""
    folder = root / PAGES / "generated"
    with suppress(FileNotFoundError, NotADirectoryError):
        if (folder / ".gitignore").read_bytes().startswith(b"# `bench site` writes this folder"):
            shutil.rmtree(folder)


def _fill(folder: Path, files: Iterable[File]) -> None:
    """Make the folder hold exactly `files`, rewriting only those that differ."""
    wanted = set()
    for name, content in files:
        wanted.add(path := folder / name)
        if not path.is_file() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    for parent, _, names in os.walk(folder, topdown=False):
        for name in names:
            if (path := Path(parent, name)) not in wanted:
                path.unlink()
        with suppress(OSError):
            Path(parent).rmdir()


def _replace_folder(target: Path, built: Path, contents: dict[str, list[str]]) -> None:
    """Replace the contents of `target`, but not the folder: it may be a mount or a link."""
    target.mkdir(exist_ok=True)
    # Write this first, so that the next build knows the folder even if this one is cut short.
    (target / _BUILT_NOTE).write_bytes(_CONTENTS.dump_json(contents, indent=1))
    for old in target.iterdir():
        if old.name not in _LEFT_ALONE:
            shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    for new in built.iterdir():
        shutil.move(new, target / new.name)
