"""The exhibit of a finding or a round: what its page shows, with its source and the gate's word."""

from collections.abc import Sequence
from dataclasses import replace

from benchledger.analysis.ranking import HOW_TO_READ, main_rankings
from benchledger.core.numbers import counted
from benchledger.documents.library import Cited
from benchledger.report.charts.chart import Chart
from benchledger.report.charts.intervals import main_chart
from benchledger.report.exhibit import Exhibit, notes_on
from benchledger.report.result_view import ResultView
from benchledger.site.views.finding import FindingView
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.round_figures import RoundFigures, ranking_figure
from benchledger.site.views.site import Site

_WARNINGS = {
    "current": "",
    "exploratory": "Not gated: an exploratory finding, which is a lead and not a conclusion.",
    "historical": "Not gated: a historical finding, which was true of its day.",
    "superseded": "Superseded: these numbers have been replaced.",
    "withdrawn": "Withdrawn: do not rely on these numbers.",
    "draft": "Not gated: a draft.",
    "blocked": "Blocked by the publish gate.",
}


def of_finding(
    site: Site, view: FindingView, name: str | None = None, *, for_table: bool = False
) -> Exhibit:
    """The whole finding, or only the result that it cites as `name`."""
    evidence = site.disclosure.evidence[view.slug]
    names = [name] if name else list(view.numbers)
    cited = [view.numbers[each] for each in names]
    title, chart = view.mention.title, view.chart
    if name:
        ranking = evidence[name].ranking
        title = ranking.subject if ranking and not ranking.slice else cited[0].subject
        chart = _chart_of(site.round(cited[0].round), cited[0], evidence[name])
    listed = (row for each in names for row in _rows(site, view.numbers[each], evidence[each]))
    rows = list({(row.round, row.result.id): row for row in listed}.values())
    if for_table or not chart:
        shown, notes = cited, notes_on(cited)
        notes += [HOW_TO_READ] if any(row.result.rank for row in rows) else []
    else:
        shown = [number for number in cited if number in (cited[0], view.lead, *chart.numbers)]
        notes = notes_on(shown)
    notes += filter(None, [view.finding.asymmetry])
    notes += (f"Since then, {s.subject} has moved by {s.change}." for s in view.later_steps)
    if failed := view.failed_predictions:
        notes.append(f"{counted(len(failed), 'other prediction')} failed: {', '.join(failed)}.")
    source = _source(site, shown, f"the finding {view.slug}")
    if view.status == "current":
        source += " The finding passed the publish gate, which checks the results that it cites."
    status = "withdrawn" if site.withdrawal_under(view.finding) else view.status
    quoted = {} if name else view.finding.quoted
    return Exhibit(title, chart, rows, notes, source, _WARNINGS[status], quoted)


def of_round(
    site: Site, published: PublishedRound, only: Cited | None, *, for_table: bool
) -> Exhibit:
    """The round's leading results, or `only` one."""
    if only:
        main = published.view_of(only.result)
        title, rows = main.subject, _rows(site, main, only)
        chart = _chart_of(published, main, only)
    else:
        assert published.headline
        title, main = published.question or published.label, published.headline
        rows = [n for n in published.numbers.values() if n.result.is_leading] or [main]
        figures = RoundFigures(published, [main.result.metric], main)
        is_ranked = main.result.standing != "claim" and main_rankings(published.all_results)
        special = [figures.crossing, *(figures.rankings if is_ranked else ())]
        charts = [*(each.chart for each in special if each), *figures.suite]
        chart = charts[0] if charts else main_chart([main, *(n for n in rows if n is not main)])
    shown = rows if for_table or not chart else chart.numbers
    ungated = sum(not number.gated for number in shown)
    source, warning = _source(site, shown), ""
    if ungated == len(shown) and not main.gated:
        warning = "Not gated: no finding that passed the publish gate cites these numbers."
    elif ungated:
        warning = f"Not gated: no finding cites {ungated} of these {len(shown)} numbers."
    else:
        source += " A finding that passed the publish gate cites it."
    if published.successor:
        warning += f" Replaced by {published.successor.id}."
    notes = notes_on(shown)
    return Exhibit(title, chart, rows, notes, source, warning.strip())


def _chart_of(published: PublishedRound, number: ResultView, cited: Cited) -> Chart | None:
    ranked = cited.ranking and ranking_figure(published, cited.ranking)
    return ranked.chart if ranked else main_chart([number])


def _rows(site: Site, number: ResultView, cited: Cited) -> list[ResultView]:
    """A ranking has a row for each arm, and any other result has one."""
    published = site.round(number.round)
    ranked = cited.ranking and ranking_figure(published, cited.ranking)
    return [replace(n, gated=number.gated) for n in ranked.chart.numbers] if ranked else [number]


def _source(site: Site, shown: Sequence[ResultView], finding: str = "") -> str:
    rounds = dict.fromkeys(number.round for number in shown)
    dated = (f"round {name}, measured {site.disclosure.date_of(name):%Y-%m-%d}" for name in rounds)
    return f"Source: {', '.join(filter(None, [site.name, finding]))}; {'; '.join(dated)}."
