"""`bench site`: generate the pages, and have MkDocs build them."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchledger.ledger.workspace import Workspace
from benchledger.site.generate import Generator
from benchledger.site.hosting import folders
from benchledger.site.hosting.mkdocs_build import GeneratedPages, run_mkdocs
from benchledger.site.hosting.settings import Settings
from benchledger.site.views.own_pages import own_page
from benchledger.site.views.site import Site


@dataclass(frozen=True)
class BuiltSite:
    index: Path
    """The home page."""
    blocked: tuple[str, ...]
    """The findings that are shown without their prose and numbers."""
    warnings: tuple[str, ...]
    refusals: tuple[str, ...]
    """What MkDocs's strict mode objects to in the team's own pages and settings."""


def publish(workspace: Workspace) -> BuiltSite:
    root = workspace.root
    folders.refuse_foreign_folders(root)
    return build(workspace, root / folders.GENERATED, root / folders.PUBLIC, preview=False)


def build(workspace: Workspace, generated: Path, target: Path, *, preview: bool) -> BuiltSite:
    """`target` changes only once the new site is whole."""
    settings, scratch = Settings(workspace.root), workspace.root / "build"
    home = "findings.html" if folders.has_own_home(workspace.root) else "index.html"
    site = Site(workspace, settings.name, settings.description, settings.url, home, preview)
    generator = Generator(site)
    folders.fill(generated, generator.files())
    scratch.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="site-", dir=scratch) as built:
        as_of = generator.overview.updated
        plugin = GeneratedPages(
            generated,
            generator.tabs,
            generator.search_entries,
            partial(own_page, site, generator.beneath_an_introduction),
        )
        refusals = run_mkdocs(settings, plugin, Path(built), as_of)
        folders.replace_folder(target, Path(built))
    unread = (f"Left out: {error.problems[0]}" for error in site.library.unreadable.values())
    private = (
        f"{path}: the reason names an item of a private dataset. The site hides the id, but not "
        "what is said of it."
        for path, amendment in site.amendments_by_path.items()
        if site.private_items.are_named_in(amendment.reason)
    )
    return BuiltSite(
        index=target / "index.html",
        blocked=tuple(view.slug for view in generator.overview.with_status("blocked")),
        warnings=tuple(dict.fromkeys([*settings.warnings, *unread, *private, *site.warnings])),
        refusals=tuple(refusals),
    )
