"""Generates the site's pages and downloads from the ledger."""

from collections.abc import Iterator
from html import escape
from pathlib import Path
from urllib.parse import quote

from benchledger.core.errors import BenchError
from benchledger.report.flips import Flip, flip_report
from benchledger.site import addresses, exports
from benchledger.site.citation import Citation
from benchledger.site.rendering import File, page, top_pages
from benchledger.site.views.overview import Overview
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.round import RoundView, faults
from benchledger.site.views.site import Site

_ASSETS = Path(__file__).with_name("assets")
_ROUND_FILES = ("index.md", "results.json", "trials.csv")
_HOME_TEMPLATE = "findings"


class Generator:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.overview = Overview(site)
        self.tabs: dict[str, str] = {}
        """The files of the top pages by title, in order, once `files` has run."""
        self.search_entries: list[dict[str, object]] = []
        """A short search entry for each round. Their pages are too many to index whole."""

    def files(self) -> Iterator[File]:
        yield from self._experiments()
        yield from self._documents()
        yield from self._top_pages()
        yield "results.json", exports.results_json(self.overview)
        yield "feed.xml", exports.feed(self._site, self.overview)
        yield from self._site.pictures.items()
        yield from ((f"assets/bench/{f.name}", f.read_bytes()) for f in sorted(_ASSETS.iterdir()))

    def beneath_an_introduction(self) -> str:
        """Return the list of findings that goes below the team's own introduction."""
        return page("each/home", "index.html", site=self.overview).body

    def _experiments(self) -> Iterator[File]:
        for experiment in self.overview.experiments:
            latest = experiment.latest and experiment.latest.id
            for round_id in self._site.disclosure.experiments[experiment.name]:
                published = self._site.round(round_id)
                in_full = round_id == latest or bool(published.disclosure.cited_by)
                (name, markdown), *downloads = _round(published, in_full=in_full)
                if self._site.preview and in_full:
                    markdown += _answers(published).encode()
                yield from [(name, markdown), *downloads]
                experiment.add(published)
                self.search_entries.append(_search_entry(published))
            for each in experiment.listings:
                yield page("each/experiment", each.address, view=experiment, listing=each).file
            for address in experiment.former_addresses:
                yield page("each/renamed", address, view=experiment).file
        for round_id in self._site.disclosure.lone_siblings:
            yield from _round(self._site.round(round_id), in_full=False)

    def _documents(self) -> Iterator[File]:
        home = self._site.home
        for view in self.overview.findings:
            citation = Citation(self._site, view) if view.is_open else None
            template = "each/finding" if citation else "each/blocked"
            yield page(template, view.mention.address, view=view, home=home, citation=citation).file
            yield from citation.files() if citation else ()
            yield view.badge, exports.badge(view)
        for decision in self.overview.decisions:
            yield page("each/decision", decision.mention.address, view=decision).file

    def _top_pages(self) -> Iterator[File]:
        places = {name: f"{name}.html" for name in top_pages()} | {_HOME_TEMPLATE: self._site.home}
        pages = [page(f"pages/{name}", at, site=self.overview) for name, at in places.items()]
        listed = sorted((each.tab, each.title, each.file[0]) for each in pages if each.tab)
        self.tabs = {title: file for _, title, file in listed}
        return (each.file for each in pages)


def _search_entry(published: PublishedRound) -> dict[str, object]:
    title = f"Round {published.stored.folder.name} of {published.label}"
    text = f"<p>{escape(published.id)} {published.status or ''}</p>"
    # An experiment's many rounds must not crowd out its finding.
    return {
        "location": quote(published.address),
        "title": escape(title),
        "text": text,
        "boost": 0.01,
    }


def _round(published: PublishedRound, *, in_full: bool) -> list[File]:
    if published.is_open:
        try:
            return _open_round(published, in_full=in_full)
        except BenchError as error:
            published.fail(error)
    return [
        page("each/closed_round", published.address, round=published, faults=faults(published)).file
    ]


def _answers(published: PublishedRound) -> str:
    """Both arms' answers to the flipped items. They are never cached, nor of private items."""
    shown = (number.result for number in published.numbers.values())
    if not any(r.flips and r.is_leading for r in shown) or published.privacy.is_private:
        return ""
    flips: dict[tuple[str, str], list[Flip]] = {}
    try:
        report = flip_report(published.workspace, published.stored, None, None, None)
    except BenchError as error:
        notes: tuple[str, ...] = (str(error),)
    else:
        notes = report.notes
        for flip in report.flips:
            flips.setdefault((flip.result, flip.change), []).append(flip)
    values = {"round": published, "flips": flips, "notes": notes}
    return page("each/answers", published.address, **values).body if flips or notes else ""


def _open_round(published: PublishedRound, *, in_full: bool) -> list[File]:
    def compute() -> bytes:
        view = RoundView(published, in_full=in_full)
        _, markdown = page("each/round", published.address, round=published, view=view).file
        # The table comes last, since only it can hold the separator.
        return b"\0".join([markdown, view.results_json().encode(), view.trials.csv().encode()])

    key = [published.key, in_full]
    contents = published.workspace.cache.recall("round-page", key, compute).split(b"\0", 2)
    names = (addresses.of_round(published.id, name) for name in _ROUND_FILES)
    return list(zip(names, contents, strict=True))
