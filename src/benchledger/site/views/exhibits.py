"""Prepares a result's figure or table for export, and a finding's citation."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

from benchledger.analysis.ranking import HOW_TO_READ, main_rankings
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted, latex_text
from benchledger.documents.library import Cited
from benchledger.report.charts.chart import Chart
from benchledger.report.charts.intervals import main_chart
from benchledger.report.exhibit import Exhibit, notes_on
from benchledger.report.result_view import ResultView
from benchledger.site.rendering import day
from benchledger.site.views.figures import RoundFigures
from benchledger.site.views.finding import FindingView
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.site import Site

_TOP_UP = "Some answers are from earlier rounds."
_WARNINGS = {
    "current": "",
    "exploratory": "Not gated: this finding is exploratory, and is not a conclusion.",
    "historical": "Not gated: this finding is historical, and may no longer hold.",
    "superseded": "Superseded: these numbers have been replaced.",
    "withdrawn": "Withdrawn: do not rely on these numbers.",
    "draft": "Not gated: this finding is a draft.",
    "blocked": "Blocked by the publish gate.",
}


def of_finding(
    site: Site, view: FindingView, name: str | None = None, *, for_table: bool = False
) -> Exhibit:
    """Make the exhibit of a whole finding, or of the result that it cites as `name`."""
    cited, rows = [view.numbers[name]] if name else list(view.numbers.values()), {}
    for each in [name] if name else view.numbers:
        number, ranked = view.numbers[each], view.ranking_of(each)
        for row in [replace(n, gated=number.gated) for n in ranked.numbers] if ranked else [number]:
            rows[row.round, row.result.id] = row
    title, chart = view.mention.title, next(iter(view.charts), None)
    if name:
        ranking, chart = view.cited[name].ranking, view.ranking_of(name) or main_chart(cited)
        title = ranking.subject if ranking and not ranking.slice else cited[0].subject
    if chart and not for_table:
        cited = [number for number in cited if number in (cited[0], view.lead, *chart.numbers)]
    is_ranked = for_table and any(row.result.rank for row in rows.values())
    notes = [*_notes(cited), HOW_TO_READ if is_ranked else None, view.finding.asymmetry]
    notes += (f"Since then, {s.level.subject} has moved by {s.change}." for s in view.later_steps)
    if failed := view.failed_predictions:
        notes.append(f"{counted(len(failed), 'other prediction')} failed: {', '.join(failed)}.")
    source = _source(site, cited, f", the finding {view.slug}")
    if view.status == "current":
        source += " The finding passed the publish gate, which checks the results that it cites."
    warning = _WARNINGS["withdrawn" if site.withdrawal_under(view.finding) else view.status]
    quoted = {} if name else view.finding.quoted
    return Exhibit(title, chart, [*rows.values()], [*filter(None, notes)], source, warning, quoted)


def of_round(
    site: Site, published: PublishedRound, only: Cited | None, *, for_table: bool
) -> Exhibit:
    """Make the exhibit of a round's leading results, or of `only` one."""
    main = published.view_of(only.result) if only else published.headline
    assert main is not None
    figures, title = RoundFigures(published, main), main.subject
    if only:
        ranked = figures.ranking(only.ranking)
        rows = [replace(n, gated=main.gated) for n in ranked.numbers] if ranked else [main]
        charts: list[Chart | None] = [ranked]
    else:
        title = published.question or published.label
        rows = [n for n in published.numbers.values() if n.result.is_leading] or [main]
        is_ranked = main.result.standing != "claim" and main_rankings(published.all_results)
        charts = [figures.crossing, *(c for c, _ in figures.rankings if is_ranked), *figures.suite]
    chart = next(filter(None, charts), main_chart([main, *(n for n in rows if n is not main)]))
    shown = rows if for_table or not chart else chart.numbers
    ungated, source, warning = sum(not number.gated for number in shown), _source(site, shown), ""
    if ungated == len(shown) and not main.gated:
        warning = "Not gated: no finding that passed the publish gate cites these numbers."
    elif ungated:
        warning = f"Not gated: no finding cites {ungated} of these {len(shown)} numbers."
    else:
        source += " A finding that passed the publish gate cites it."
    warning += f" Replaced by {published.successor.id}." if published.successor else ""
    return Exhibit(title, chart, rows, _notes(shown), source, warning.strip())


def _notes(shown: Sequence[ResultView]) -> list[str]:
    """List the results' qualifiers and caveats, for a reader who does not have the ledger."""
    caveats = [caveat for number in shown for caveat in number.result.caveats]
    noise = (caveat.message for caveat in caveats if caveat.rule == RuleId.NOISE_FLOOR)
    shorter = {caveat.message: _TOP_UP for caveat in caveats if caveat.code == "grew-from"}
    return list(dict.fromkeys(shorter.get(note, note) for note in (*notes_on(shown), *noise)))


def _source(site: Site, shown: Sequence[ResultView], finding: str = "") -> str:
    rounds = dict.fromkeys(number.round for number in shown)
    dated = (f"round {name}, measured {site.public.date_of(name):%Y-%m-%d}" for name in rounds)
    return f'Source: "{site.settings.name}"{finding}; {"; ".join(dated)}.'


class Citation:
    """An open finding's link, citation and Open Graph tags. Links need the site's `site_url`."""

    def __init__(self, site: Site, view: FindingView) -> None:
        author, title, top = site.settings.name, view.mention.title, site.settings.url
        date = view.finding.date or view.updated
        self.url = top and top + quote(view.mention.address)
        status = "" if view.status == "current" else view.shown_status.capitalize()
        # The page follows the finding to newer rounds, so a citation names the rounds it means.
        kind = f"{status} finding" if status else "Finding"
        note = ", ".join([f"{kind} {view.slug}", *(f"round {each.id}" for each in view.rounds)])
        self.text = f"{author} ({day(date)}). {title.removesuffix('.')}. {note}. {self.url}".strip()
        # The inner braces keep a title's capitals, and keep a team's name in one piece.
        fields = {"author": f"{{{latex_text(author)}}}", "title": f"{{{latex_text(title)}}}"}
        fields |= {"year": str(date.year), "note": latex_text(note), "url": self.url}
        lines = (f"  {name} = {{{value}}},\n" for name, value in fields.items() if value)
        self.bibtex = f"@misc{{{view.slug}-{date.year},\n{''.join(lines)}}}"

        self.exhibit = of_finding(site, view) if view.charts else None
        kinds = ("svg", "png") if self.exhibit else ()
        self.figures = {kind: f"figures/{view.slug}.{kind}" for kind in kinds}
        # The description has no number, since a card has no room for the number's conditions.
        tags = {"type": "article", "site_name": author, "url": self.url, "description": f"{note}."}
        tags["title"] = f"{status}: {title}" if status else title
        if self.exhibit:
            tags["description"] = f"{view.charts[0].title}. {self.exhibit.source}"
            tags["image"] = (top or "../") + quote(self.figures["png"])
            tags["image:alt"] = view.charts[0].title
        self.open_graph = {name: value for name, value in tags.items() if value}
