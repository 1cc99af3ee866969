"""Runs MkDocs in strict mode, with a plugin that adds the generated pages to the team's own."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from logging.handlers import BufferingHandler
from pathlib import Path
from sys import maxsize
from typing import Any

from jinja2 import TemplateError
from mkdocs.commands.build import build
from mkdocs.config.base import LegacyConfig
from mkdocs.exceptions import Abort
from mkdocs.plugins import BasePlugin, event_priority
from mkdocs.structure.files import File, Files, InclusionLevel, get_files
from mkdocs.structure.pages import Page
from mkdocs.utils import nest_paths
from mkdocs.utils.meta import get_data

from benchledger.core.errors import CheckError, Problem
from benchledger.core.json_values import strings_in
from benchledger.site.addresses import TABS, source
from benchledger.site.hosting.settings import PAGES, Settings

# Material takes a link whose `rel` is exactly `alternate` for a translation, and fetches it.
_FEED_LINK = '<link rel="alternate feed" type="application/atom+xml" title="Findings" href="{}">'
# Markdown parses raw HTML twice and leaves it unchanged. These blocks hold most of the tags.
_BULKY = re.compile(r"<(table|figure)\b.*?</\1>", re.S)
_SET_ASIDE = re.compile(r'<(\w+) data-aside="(\d+)"></\1>')


class Build(BasePlugin[LegacyConfig]):  # type: ignore[no-untyped-call]
    """One run of MkDocs. This object is also the plugin that takes part in the run."""

    def __init__(self, settings: Settings, pages: Path, target: Path) -> None:
        """Prepare to build the folder `pages` into `target`."""
        self._pages, self._ours, self._aside = pages, set[str](), list[str]()
        self._tabs = {title: f"{name}.md" for name, title in TABS.items()}
        self._tabs["Findings"], self._is_foreign = source(settings.home), settings.has_foreign_pages
        self.search_entries: list[dict[str, object]] = []
        self.refusals: list[str] = []
        """The warnings that fail MkDocs's strict mode. The whole site is still built."""
        (settings.root / PAGES).mkdir(exist_ok=True)
        with self._running(NO_MKDOCS_2_WARNING="1"):
            self.settings, warnings = settings.for_mkdocs(target)
        self.refusals += warnings
        found = () if self._is_foreign else get_files(self.settings)
        self.team_files = [f for f in found if f.inclusion.is_included()]  # type: ignore[no-untyped-call]

    def run(self, as_of: datetime) -> None:
        plugins, failure = self.settings.plugins, None
        with self._running(SOURCE_DATE_EPOCH=str(int(as_of.timestamp()))):
            plugins["benchledger"] = self
            plugins.on_startup(command="build", dirty=False)
            try:
                build(self.settings)
            except (Abort, TemplateError, UnicodeError) as error:
                # Strict mode raises after the build is complete, and its error has no other cause.
                failure = error if not isinstance(error, Abort) or error.__context__ else None
            finally:
                plugins.on_shutdown()
        if failure:
            problems = [Problem(message) for message in [*self.refusals, str(failure)]]
            raise CheckError(problems, "MkDocs could not build the site.", code="site-build-failed")

    @contextmanager
    def _running(self, **variables: str) -> Iterator[None]:
        """Set any of these environment variables that are unset, and collect MkDocs's warnings."""
        added = {name: value for name, value in variables.items() if name not in os.environ}
        logger, log = logging.getLogger("mkdocs"), BufferingHandler(maxsize)
        os.environ.update(added)
        logger.addHandler(log)
        try:
            yield
        finally:
            logger.removeHandler(log)
            self.refusals += (r.getMessage() for r in log.buffer if r.levelno >= logging.WARNING)
            for name in added:
                del os.environ[name]

    @event_priority(100)
    def on_files(self, files: Files, /, **_: Any) -> Files:
        """Add our files and tabs. The team's files keep their paths, for plugins that ask git."""
        config = self.settings
        kept = [f for f in files if not (self._is_foreign and f.src_dir == config.docs_dir)]
        pages = Files(kept).documentation_pages(inclusion=InclusionLevel.is_in_nav)
        team = config.nav or nest_paths([page.src_uri for page in pages])  # type: ignore[no-untyped-call]
        placed = set(strings_in(team))
        # The order is the team's home page, then our tabs that it did not place, then the rest.
        ours = [{title: name} for title, name in self._tabs.items() if name not in placed]
        home = [entry for entry in team[:1] if {"index.md", "README.md"} & {*strings_in(entry)}]
        config.nav, taken = [*home, *ours, *team[len(home) :]], {file.dest_uri for file in kept}
        for path in sorted(filter(Path.is_file, self._pages.rglob("[!.]*"))):
            name, level = path.relative_to(self._pages).as_posix(), InclusionLevel.NOT_IN_NAV
            file = File(name, str(self._pages), config.site_dir, False, inclusion=level)
            if file.dest_uri not in taken:
                self._ours.add(name)
                kept.append(file)
        return Files(kept)

    @event_priority(100)
    def on_page_markdown(self, markdown: str, /, *, page: Page, **_: Any) -> str:
        def set_aside(match: re.Match[str]) -> str:
            self._aside.append(match[0])
            return f'<{match[1]} data-aside="{len(self._aside) - 1}"></{match[1]}>'

        if page.file.src_uri in self._ours:
            page.edit_url, markdown = None, _BULKY.sub(set_aside, markdown)
        elif (revised := self._pages / page.file.src_uri).is_file():
            markdown, page.meta = get_data(revised.read_text("utf-8"))
        # Beside tabs, the side bar of a page that is in no section would repeat only its title.
        if "navigation.tabs" in (self.settings.theme.get("features") or ()) and not page.parent:
            page.meta["hide"] = ["navigation", *page.meta.get("hide", ())]
        return markdown

    @event_priority(100)
    def on_page_content(self, html: str, /, *, page: Page, **_: Any) -> str:
        aside, self._aside = self._aside, []
        anchors = re.findall(r' id="([^"]*)"', "".join(aside))
        page.present_anchor_ids = {*(page.present_anchor_ids or ()), *anchors}
        return _SET_ASIDE.sub(lambda place: aside[int(place[2])], html) if aside else html

    def on_post_page(self, output: str, /, *, page: Page, **_: Any) -> str:
        tags = _FEED_LINK.format("../" * page.url.count("/") + "feed.xml")
        card = page.meta.get("open_graph", {}) if page.file.src_uri in self._ours else {}
        tags += "".join(f'<meta property="og:{name}" content="{card[name]}">' for name in card)
        if "image" in card:
            tags += '<meta name="twitter:card" content="summary_large_image">'
        return output.replace("</head>", f"{tags}</head>", 1)

    @event_priority(-100)
    def on_post_build(self, **_: Any) -> None:
        """Make search work from `file://`, where a page cannot fetch or start a worker."""
        site = Path(self.settings.site_dir)
        if (index := site / "search/search_index.json").is_file():
            entries = json.loads(index.read_bytes())
            entries["docs"] += self.search_entries
            index.write_bytes(json.dumps(entries, separators=(",", ":")).encode())
            index.with_suffix(".js").write_bytes(b"var __index = " + index.read_bytes())
        for worker in site.glob("assets/javascripts/workers/search.*.min.js"):
            script = worker.read_bytes().partition(b"//# sourceMappingURL")[0]
            wrapped = b"function benchWorker(addEventListener, postMessage, importScripts) {\n%b\n}"
            worker.with_suffix(".offline.js").write_bytes(wrapped % script)
