"""`bench site`: generates the pages, and has MkDocs build them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.structure.files import File

from benchledger.core.text import counted, some_of
from benchledger.ledger.workspace import Workspace
from benchledger.site import addresses
from benchledger.site.generate import generate
from benchledger.site.hosting import folders
from benchledger.site.hosting.mkdocs_build import Build
from benchledger.site.rendering import fragment
from benchledger.site.views.overview import Overview
from benchledger.site.views.prose import own_page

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
    folders.refuse_a_foreign_folder(root := workspace.root)
    return build(workspace, root / folders.PLAIN_SITE, root / folders.PUBLIC, preview=False)


def build(workspace: Workspace, plain: Path, target: Path, *, preview: bool) -> BuiltSite:
    """Write Markdown to `plain` and build it. `target` changes only if the build completes."""
    folders.remove_old_pages(workspace.root)
    site = Overview(workspace, preview=preview)
    (scratch := workspace.root / "build").mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="site-", dir=scratch) as built:
        job = Build(site.settings, plain / "docs", Path(built), addresses.source(site.home))
        ours = generate(site, job.search_entries)
        folders.fill(plain / "docs", _with_team_files(site, ours, job.team_files, job.refusals))
        job.run(site.updated)
        (plain / "mkdocs.yml").write_bytes(site.settings.plain(job.settings.nav))
        public, before = site.public.contents, folders.contents_of(target)
        folders.replace_folder(target, Path(built), public)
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


def _with_team_files(
    site: Overview, ours: Iterable[tuple[str, bytes]], team: list[File], refusals: list[str]
) -> Iterator[tuple[str, bytes]]:
    """Add the team's files to ours. A team file overrides a generated one of its name."""
    taken = {file.dest_uri for file in team}
    for name, content in ours:
        if addresses.of_source(name) in taken:
            refusals.append(f"{folders.PAGES}/{name} hides a generated page. Rename it.")
        else:
            yield name, content
    findings = partial(fragment, "each/home", "index.html", site=site)
    for file in team:
        content = file.content_bytes
        if file.is_documentation_page():
            with suppress(UnicodeError):  # MkDocs reports it.
                content = own_page(site, file.src_uri, file.content_string, findings).encode()
        yield file.src_uri, content
