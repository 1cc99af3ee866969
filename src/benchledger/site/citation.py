"""What a reader takes from a finding's page: its figure, its link, its citation and its card."""

from functools import partial
from urllib.parse import quote

from pydantic_core import to_json

from benchledger.core.hashing import hash_bytes
from benchledger.core.text import latex_text
from benchledger.report.exhibit import Exhibit
from benchledger.site import addresses
from benchledger.site.rendering import File, day
from benchledger.site.views import exhibits
from benchledger.site.views.finding import FindingView
from benchledger.site.views.site import Site


class Citation:
    """For a finding that is open. Links are whole addresses once the site has a `site_url`."""

    def __init__(self, site: Site, view: FindingView) -> None:
        self._site, self._view = site, view
        self._date = view.finding.date or view.updated.date()
        self._exhibit = exhibits.of_finding(site, view) if view.chart else None
        kinds = ("svg", "png") if self._exhibit else ()
        self.figures = {kind: addresses.figure(view.slug, kind) for kind in kinds}
        self.url = site.url and site.url + quote(view.mention.address)

    @property
    def text(self) -> str:
        title = self._view.mention.title.removesuffix(".")
        return f"{self._site.name} ({day(self._date)}). {title}. {self._note}. {self.url}".strip()

    @property
    def bibtex(self) -> str:
        # The inner braces keep a title's capitals, and keep a team's name in one piece.
        fields = {
            "author": f"{{{latex_text(self._site.name)}}}",
            "title": f"{{{latex_text(self._view.mention.title)}}}",
            "year": str(self._date.year),
            "note": latex_text(self._note),
            "url": self.url,
        }
        lines = (f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        return f"@misc{{{self._view.slug}-{self._date.year},\n{''.join(lines)}}}"

    @property
    def open_graph(self) -> dict[str, str]:
        """The description has no number, since a card has no room for the number's conditions."""
        view, exhibit = self._view, self._exhibit
        status = "" if view.status == "current" else f"{view.shown_status.capitalize()}: "
        tags = {"type": "article", "site_name": self._site.name, "url": self.url}
        tags |= {"title": status + view.mention.title, "description": self._note + "."}
        if exhibit and exhibit.chart:
            tags["description"] = f"{exhibit.chart.title}. {exhibit.source}"
            tags["image"] = (self._site.url or "../") + quote(self.figures["png"])
            tags["image:alt"] = exhibit.chart.title
        return {name: value for name, value in tags.items() if value}

    def files(self) -> list[File]:
        """Figures come from the cache, so that a warm build never imports matplotlib."""
        if self._exhibit is None:
            return []
        key, recall = hash_bytes(to_json(self._exhibit)), self._site.workspace.cache.recall
        return [
            (address, recall("figure", [key, kind], partial(_draw, self._exhibit, kind)))
            for kind, address in self.figures.items()
        ]

    @property
    def _note(self) -> str:
        """The page follows the finding to newer rounds, so a citation names the rounds it means."""
        view = self._view
        kind = (
            "Finding" if view.status == "current" else f"{view.shown_status.capitalize()} finding"
        )
        return ", ".join([f"{kind} {view.slug}", *(f"round {each.id}" for each in view.rounds)])


def _draw(exhibit: Exhibit, kind: str) -> bytes:
    from benchledger.report.charts.drawing import draw

    return draw(exhibit, kind)
