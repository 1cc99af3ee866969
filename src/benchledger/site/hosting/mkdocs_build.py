"""Runs MkDocs in strict mode, with a plugin that adds the generated pages to the team's own."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from mkdocs.commands.build import build
from mkdocs.config.base import LegacyConfig
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import Abort
from mkdocs.plugins import BasePlugin, event_priority
from mkdocs.structure.files import File, Files, InclusionLevel, get_files
from mkdocs.structure.pages import Page
from mkdocs.utils import nest_paths
from mkdocs.utils.meta import get_data

from benchledger.core.errors import CheckError, Problem
from benchledger.site.hosting.folders import PAGES, holds_a_built_site
from benchledger.site.hosting.settings import Settings

_IN_NAV = InclusionLevel.is_in_nav
_IS_INCLUDED: Callable[[InclusionLevel], bool] = InclusionLevel.is_included
# Material takes a link whose `rel` is exactly `alternate` for a translation, and fetches it.
_FEED_LINK = '<link rel="alternate feed" type="application/atom+xml" title="Findings" href="{}">'
# Markdown parses raw HTML twice only to hand it back, and these hold most of a page's tags.
_BULKY = re.compile(r"<(table|figure)\b.*?</\1>", re.S)
_SET_ASIDE = re.compile(r'<(\w+) data-aside="(\d+)"></\1>')
_ID = re.compile(r' id="([^"]*)"')


class GeneratedPages(BasePlugin[LegacyConfig]):  # type: ignore[no-untyped-call]
    def __init__(
        self,
        folder: Path,
        tabs: Mapping[str, str],
        search_entries: Sequence[Mapping[str, object]],
    ) -> None:
        """`folder` has every page as it is to be published. `tabs` has the top pages by title."""
        self._search_entries = search_entries
        self._folder = folder
        self._tabs = tabs
        self._ours: set[str] = set()
        self._aside: list[str] = []

    @event_priority(100)
    def on_files(self, files: Files, /, *, config: MkDocsConfig) -> Files:
        """The team's files keep their own paths, for plugins that ask git about them."""
        kept = list(files)
        if holds_a_built_site(Path(config.docs_dir)):
            kept = [file for file in kept if file.src_dir != config.docs_dir]
        taken = {file.dest_uri for file in kept}
        pages = [file.src_uri for file in Files(kept).documentation_pages(inclusion=_IN_NAV)]
        config.nav = self._nav(config.nav or nest_paths(pages))  # type: ignore[no-untyped-call]
        for name in self._names():
            level = InclusionLevel.NOT_IN_NAV
            file = File(name, str(self._folder), config.site_dir, False, inclusion=level)
            if file.dest_uri not in taken:
                self._ours.add(name)
                kept.append(file)
        return Files(kept)

    @event_priority(100)
    def on_page_markdown(
        self, markdown: str, /, *, page: Page, config: MkDocsConfig, files: Files
    ) -> str:
        is_ours, revised = page.file.src_uri in self._ours, self._folder / page.file.src_uri
        if not is_ours and revised.is_file():
            markdown, page.meta = get_data(revised.read_text("utf-8"))
        # Beside tabs, the side bar of a page that is in no section would repeat only its title.
        if "navigation.tabs" in (config.theme.get("features") or ()) and not page.parent:
            page.meta["hide"] = ["navigation", *page.meta.get("hide", ())]
        if not is_ours:
            return markdown
        page.edit_url = None
        return _BULKY.sub(self._set_aside, markdown)

    def _set_aside(self, match: re.Match[str]) -> str:
        self._aside.append(match[0])
        return f'<{match[1]} data-aside="{len(self._aside) - 1}"></{match[1]}>'

    @event_priority(100)
    def on_page_content(
        self, html: str, /, *, page: Page, config: MkDocsConfig, files: Files
    ) -> str:
        aside, self._aside = self._aside, []
        if not aside:
            return html
        anchors = (anchor for part in aside for anchor in _ID.findall(part))
        page.present_anchor_ids = {*(page.present_anchor_ids or ()), *anchors}
        return _SET_ASIDE.sub(lambda match: aside[int(match[2])], html)

    def on_post_page(self, output: str, /, *, page: Page, config: MkDocsConfig) -> str:
        tags = _FEED_LINK.format("../" * page.url.count("/") + "feed.xml")
        card = page.meta.get("open_graph", {}) if page.file.src_uri in self._ours else {}
        tags += "".join(f'<meta property="og:{name}" content="{card[name]}">' for name in card)
        if "image" in card:
            tags += '<meta name="twitter:card" content="summary_large_image">'
        return output.replace("</head>", f"{tags}</head>", 1)

    @event_priority(-100)
    def on_post_build(self, *, config: MkDocsConfig) -> None:
        """Make search work from `file://`, where a page cannot fetch or start a worker."""
        site = Path(config.site_dir)
        index = site / "search/search_index.json"
        if index.is_file():
            entries = json.loads(index.read_bytes())
            entries["docs"] += self._search_entries
            index.write_bytes(json.dumps(entries, separators=(",", ":")).encode())
            index.with_suffix(".js").write_bytes(b"var __index = " + index.read_bytes())
        for worker in site.glob("assets/javascripts/workers/search.*.min.js"):
            source = worker.read_bytes().partition(b"//# sourceMappingURL")[0]
            wrapped = b"function benchWorker(addEventListener, postMessage, importScripts) {\n%b\n}"
            worker.with_suffix(".offline.js").write_bytes(wrapped % source)

    def _names(self) -> Iterator[str]:
        for parent, folders, names in os.walk(self._folder):
            folders.sort()
            place = Path(parent).relative_to(self._folder)
            yield from ((place / name).as_posix() for name in sorted(names) if name[0] != ".")

    def _nav(self, team: list[Any]) -> list[Any]:
        """Order the tabs: the team's home, our pages that it did not place, its other pages."""
        placed = set(_leaves(team))
        ours = [{title: name} for title, name in self._tabs.items() if name not in placed]
        home = [entry for entry in team[:1] if {"index.md", "README.md"} & set(_leaves(entry))]
        return [*home, *ours, *team[len(home) :]]


def _leaves(nav: Any) -> Iterator[str]:
    if isinstance(nav, str):
        yield nav
    elif isinstance(nav, dict | list):
        for entry in nav.values() if isinstance(nav, dict) else nav:
            yield from _leaves(entry)


def load_config(settings: Settings, target: Path) -> tuple[MkDocsConfig, list[str]]:
    """Return the configuration that builds into `target`, and MkDocs's warnings about it."""
    (settings.root / PAGES).mkdir(exist_ok=True)
    with _environment({"NO_MKDOCS_2_WARNING": "1"}), _listening() as log:
        config, warnings = settings.for_mkdocs(target)
    return config, [*warnings, *log.messages]


def team_files(config: MkDocsConfig) -> list[File]:
    """The files in `site/` that MkDocs would publish."""
    if holds_a_built_site(Path(config.docs_dir)):
        return []
    return [file for file in get_files(config) if _IS_INCLUDED(file.inclusion)]


def run_mkdocs(config: MkDocsConfig, plugin: GeneratedPages, as_of: datetime) -> list[str]:
    """Return the warnings that strict mode refuses. The site is built whole even so."""
    with _environment({"SOURCE_DATE_EPOCH": str(int(as_of.timestamp()))}), _listening() as log:
        config.plugins["benchledger"] = plugin
        config.plugins.on_startup(command="build", dirty=False)
        try:
            build(config)
        except (Abort, TemplateError, UnicodeError) as error:
            # Strict mode objects last of all, with no other error behind its objection.
            if not isinstance(error, Abort) or error.__context__:
                problems = [Problem(message) for message in [*log.messages, str(error)]]
                raise CheckError(
                    problems, "MkDocs could not build the site.", code="site-build-failed"
                ) from None
        finally:
            config.plugins.on_shutdown()
    return log.messages


class _Log(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


@contextmanager
def _listening() -> Iterator[_Log]:
    logger, log = logging.getLogger("mkdocs"), _Log()
    logger.addHandler(log)
    try:
        yield log
    finally:
        logger.removeHandler(log)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    added = {name: value for name, value in values.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]
