"""Makes the figures, tables, macros and citations that leave the site. They hide what it hides."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from benchledger.analysis.ranking import HOW_TO_READ, find_cited, main_rankings
from benchledger.core.errors import CheckError, InputError, no_such, suggest
from benchledger.core.files import write_atomically
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted, latex_text
from benchledger.documents.bindings import BoundFile
from benchledger.documents.library import Cited, document_files
from benchledger.documents.records import FINDINGS, Finding
from benchledger.ledger.workspace import Workspace
from benchledger.report.charts.chart import Chart
from benchledger.report.charts.intervals import main_chart
from benchledger.report.exhibit import STAMP, Exhibit, notes_on
from benchledger.report.result_view import ResultView
from benchledger.site.rendering import day
from benchledger.site.views.figures import RoundFigures
from benchledger.site.views.finding import FindingView
from benchledger.site.views.site import Site

_TABLES = {".tex": Exhibit.latex, ".md": Exhibit.markdown, ".csv": Exhibit.csv}
_NOT_WRITTEN = "Nothing was written. Do not use what was exported from it earlier."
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

Warn = Callable[[str], None]


def export(
    workspace: Workspace, name: str, file: Path, result: str | None, macros: bool, warn: Warn
) -> None:
    """Export the finding called `name`, or else the round or the experiment."""
    if (suffix := file.suffix.lower()) not in (".svg", ".png", ".pdf", *_TABLES):
        remedy = "Use .svg, .png or .pdf for a figure, or .tex, .md or .csv for a table."
        raise InputError(f"{file} has no known extension.", remedy, code="export-format")
    if macros and (suffix != ".tex" or result):
        remedy = "Name a .tex file, and leave out --result."
        raise InputError("--macros writes a whole finding as LaTeX.", remedy, code="macros")
    site, slugs = Site(workspace), [path.stem for path in document_files(workspace.root, FINDINGS)]
    if macros:
        _write_text(file, _macros(site, site.library.finding(name), warn))
        return
    if name in slugs:
        exhibit = _checked_exhibit(site, site.library.finding(name), result, suffix in _TABLES)
    else:
        try:
            stored = workspace.round_named(name)
        except InputError as error:
            remedy = f"It is not a finding either. {suggest(name, slugs)}" if slugs else ""
            raise InputError(str(error), remedy, code=error.code, name=name) from None
        exhibit = _of_round(site, stored.id, result, suffix in _TABLES)
    if suffix in _TABLES:
        _write_text(file, _TABLES[suffix](exhibit))
    elif exhibit.chart is None:
        cause = f"{name} has no measured value to draw."
        raise InputError(cause, "Export a table, or choose another --result.", code="no-figure")
    else:
        from benchledger.report.charts.drawing import draw

        write_atomically(file.resolve(), draw(exhibit, suffix[1:], warn))
    if exhibit.warning:
        warn(exhibit.warning)


def _checked_exhibit(site: Site, finding: Finding, result: str | None, for_table: bool) -> Exhibit:
    """Make the exhibit of a finding, or of one of its results, or say why it is refused."""
    slug = finding.slug
    if finding.status == "draft":
        remedy = "Set its status to `current`, or to `exploratory` to export it without the gate."
        raise CheckError(f"{slug} is a draft.", remedy, code="export-draft", name=slug)
    view = FindingView(site, finding)
    if withdrawal := site.withdrawal_under(finding):
        cause = f"{slug} is withdrawn: {withdrawal.reason}"
    elif view.status == "blocked":
        cause = f"The gate blocks {slug}. `bench publish-gate {slug}` says why."
    elif view.lost or not view.numbers:
        cause = f"The evidence of {slug} cannot be read. `bench verify` says why."
    else:
        names = {c.result: n for n, c in finding.evidence.items()} | {n: n for n in view.numbers}
        if result and result not in names:
            raise no_such("result", result, view.numbers, slug)
        return _of_finding(site, view, result and names[result], for_table)
    raise CheckError(cause, _NOT_WRITTEN, code="export-refused", name=slug)


def _macros(site: Site, finding: Finding, warn: Warn) -> str:
    """Write a bound block, which `bench sync` keeps up to date once `gate.files` lists its file."""
    text = f"% {STAMP}\n% <!-- bench {finding.slug} macros --><!-- /bench -->\n"
    is_blocked = site.public.status(finding) == "blocked"
    file = BoundFile(site.library, "", text, lambda slug: is_blocked, site.redacted)
    [binding] = file.bindings
    if binding.error:
        raise binding.error
    if binding.withheld:
        warn(f"Every macro gives a word and no number, since {binding.withheld}.")
    return file.rewritten()


def _write_text(file: Path, text: str) -> None:
    """Write a table, but refuse to replace a file with another first line, such as a paper."""
    first_line = file.read_bytes().splitlines()[:1] if file.exists() else []
    if first_line and first_line != text.encode().splitlines()[:1]:
        cause = f"{file} exists, and `bench export` did not write it."
        raise InputError(cause, "Choose another name, or delete it.", code="export-overwrite")
    write_atomically(file.resolve(), text)


def _of_finding(site: Site, view: FindingView, name: str | None, for_table: bool) -> Exhibit:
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
    if failed := view.failed_predictions(cited[0] if name else view.lead):
        notes.append(f"{counted(len(failed), 'other prediction')} failed: {', '.join(failed)}.")
    source = _source(site, cited, f", the finding {view.slug}")
    if view.status == "current":
        source += " The finding passed the publish gate, which checks the results that it cites."
    warning = _WARNINGS["withdrawn" if site.withdrawal_under(view.finding) else view.status]
    quoted = {} if name else view.finding.quoted
    return Exhibit(title, chart, [*rows.values()], [*filter(None, notes)], source, warning, quoted)


def _of_round(site: Site, round_id: str, result: str | None, for_table: bool) -> Exhibit:
    """Make the exhibit of a round's leading results, or of one `result`."""
    # Naming a round chooses it for publication, although the site may have no page for it.
    site.public.chosen_experiments.add(site.public.experiment_of(round_id))
    if (published := site.round(round_id)).fault:
        raise published.fault
    only = Cited(published.stored, *find_cited(published.all_results, result)) if result else None
    main = published.view_of(only.result) if only else published.headline
    if published.withdrawal or not main or (only and not published.disclosure.shows(only.result)):
        cause = f"The gate blocks a finding on {round_id}. `bench publish-gate` says why."
        if published.withdrawal:
            cause = f"{round_id} is withdrawn: {published.withdrawal_reason}"
        raise CheckError(cause, _NOT_WRITTEN, code="export-refused", round=round_id)
    figures, title = RoundFigures(published, main), main.subject
    if only:
        ranked = figures.ranking(only.ranking)
        rows = [main]
        if ranked:
            rows = [replace(n, gated=main.gated, waivers=main.waivers) for n in ranked.numbers]
            ranked.numbers = rows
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

        self.exhibit = _of_finding(site, view, None, for_table=False) if view.charts else None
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
