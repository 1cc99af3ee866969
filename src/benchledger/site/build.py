"""`bench site`: generate the pages, and have MkDocs build them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.structure.files import File

from benchledger.core.numbers import counted
from benchledger.core.text import some_of
from benchledger.ledger.workspace import Workspace
from benchledger.site import addresses
from benchledger.site.generate import Generator
from benchledger.site.hosting import folders
from benchledger.site.hosting.mkdocs_build import (
    GeneratedPages,
    load_config,
    run_mkdocs,
    team_files,
)
from benchledger.site.hosting.settings import Settings
from benchledger.site.views.own_pages import own_page
from benchledger.site.views.site import Site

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
        """Say what is public, what is newly so, and how much is not."""
        left_out = ", ".join(counted(count, kind) for kind, count in self.left_out.items())
        news = "all of it" if self.newly_public == self.public else _listed(self.newly_public)
        lines = [f"Public: {_listed(self.public)}.", f"Newly public: {news}."]
        if left_out:
            lines.append(
                f"Not public: {left_out}. An experiment is published once a finding cites it, "
                "or if it says `publish: true`."
            )
        return lines if self.public else [lines[0], *lines[2:]]


def _listed(contents: dict[str, list[str]]) -> str:
    def phrase(kind: str, names: list[str]) -> str:
        if kind in _OF_ITEMS:
            return f"{_OF_ITEMS[kind]} {some_of(names)}"
        count = counted(len(names), kind)
        return count if kind == "round" and names[1:] else f"{count} ({some_of(names)})"

    return "; ".join(phrase(*each) for each in contents.items()) or "nothing"


def publish(workspace: Workspace) -> BuiltSite:
    root = workspace.root
    folders.refuse_a_foreign_folder(root)
    return build(workspace, root / folders.PLAIN_SITE, root / folders.PUBLIC, preview=False)


def build(workspace: Workspace, plain: Path, target: Path, *, preview: bool) -> BuiltSite:
    """Write the pages to `plain`, and build them. `target` changes only once the site is whole."""
    settings, scratch = Settings(workspace.root), workspace.root / "build"
    folders.remove_old_pages(workspace.root)
    home = "findings.html" if folders.has_own_home(workspace.root) else "index.html"
    site = Site(workspace, settings.name, settings.description, settings.url, home, preview)
    generator = Generator(site)
    scratch.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="site-", dir=scratch) as built:
        config, refusals = load_config(settings, Path(built))
        folders.fill(plain / "docs", _all_files(site, generator, team_files(config), refusals))
        plugin = GeneratedPages(plain / "docs", generator.tabs, generator.search_entries)
        refusals += run_mkdocs(config, plugin, generator.overview.updated)
        (plain / "mkdocs.yml").write_bytes(settings.plain(config.nav))
        public, before = site.disclosure.contents, folders.contents_of(target)
        folders.replace_folder(target, Path(built), public)
    news = {kind: sorted({*names} - {*before.get(kind, ())}) for kind, names in public.items()}
    unread = (f"Left out: {error.problems[0]}" for error in site.library.unreadable.values())
    private = (
        f"{path}: the reason names a private item. The site hides the id, but not "
        "what is said of it."
        for path, amendment in site.disclosure.amendments.items()
        if site.disclosure.private_items.are_named_in(amendment.reason)
    )
    return BuiltSite(
        index=target / "index.html",
        blocked=tuple(view.slug for view in generator.overview.with_status("blocked")),
        warnings=tuple(dict.fromkeys([*settings.warnings, *unread, *private, *site.warnings])),
        refusals=tuple(refusals),
        public={kind: names for kind, names in public.items() if names},
        newly_public={kind: names for kind, names in news.items() if names},
        left_out=site.disclosure.left_out,
    )


def _all_files(
    site: Site, generator: Generator, team: list[File], refusals: list[str]
) -> Iterator[tuple[str, bytes]]:
    """The generated files and the team's own. A file of the team's hides a generated one."""
    taken = {file.dest_uri for file in team}
    for name, content in generator.files():
        if addresses.of_source(name) in taken:
            refusals.append(f"{folders.PAGES}/{name} hides a generated page: rename it.")
        else:
            yield name, content
    for file in team:
        content = file.content_bytes
        if file.is_documentation_page():
            with suppress(UnicodeError):  # MkDocs reports it.
                source, findings = file.content_string, generator.beneath_an_introduction
                content = own_page(site, findings, file.src_uri, source).encode()
        yield file.src_uri, content
