"""`bench export`: a figure, a table or LaTeX macros, with no more than the site would show."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchledger.analysis.ranking import find_cited
from benchledger.core.errors import CheckError, InputError, suggest
from benchledger.core.files import write_atomically
from benchledger.documents.bindings import bindings_in, rewritten
from benchledger.documents.library import Cited, document_files
from benchledger.documents.markers import ListedFile
from benchledger.documents.records import FINDINGS, Finding
from benchledger.ledger.workspace import Workspace
from benchledger.report.exhibit import STAMP, Exhibit
from benchledger.site.hosting.settings import Settings
from benchledger.site.views import exhibits
from benchledger.site.views.finding import FindingView
from benchledger.site.views.site import Site

_TABLES = {".tex": Exhibit.latex, ".md": Exhibit.markdown, ".csv": Exhibit.csv}
_FIGURES = (".svg", ".png", ".pdf")

Warn = Callable[[str], None]


def export(
    workspace: Workspace, name: str, file: Path, result: str | None, macros: bool, warn: Warn
) -> None:
    """`name` is a finding, or else a round or an experiment."""
    suffix, settings = file.suffix.lower(), Settings(workspace.root)
    if suffix not in (*_FIGURES, *_TABLES):
        remedy = "Use .svg, .png or .pdf for a figure, or .tex, .md or .csv for a table."
        raise InputError(f"{file} has no known extension.", remedy, code="export-format")
    site = Site(workspace, settings.name, "", settings.url, "", preview=False)
    slugs = [path.stem for path in document_files(workspace.root, FINDINGS)]
    if macros:
        if suffix != ".tex" or result:
            remedy = "Name a .tex file, and leave out --result."
            raise InputError("--macros writes a whole finding as LaTeX.", remedy, code="macros")
        _write_text(file, _macros(site, site.library.finding(name), warn))
        return
    if name in slugs:
        exhibit = _of_finding(site, site.library.finding(name), result, suffix in _TABLES)
    else:
        exhibit = _of_round(site, name, result, suffix in _TABLES, slugs)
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


def _of_finding(site: Site, finding: Finding, result: str | None, for_table: bool) -> Exhibit:
    slug, status = finding.slug, site.disclosure.status(finding)
    if withdrawal := site.withdrawal_under(finding):
        raise _refusal(f"{slug} is withdrawn: {withdrawal.reason}")
    if status == "blocked":
        raise _refusal(f"The gate blocks {slug}. `bench publish-gate {slug}` says why.")
    if status == "draft":
        remedy = "Set its status to `current`, or to `exploratory` to export it without the gate."
        raise CheckError(f"{slug} is a draft.", remedy, code="export-draft")
    view = FindingView(site, finding)
    if view.lost or not view.numbers:
        raise _refusal(f"The evidence of {slug} cannot be read. `bench verify` says why.")
    if result and result not in view.numbers:
        by_id = {citation.result: name for name, citation in finding.evidence.items()}
        if result not in by_id:
            cause = f"{slug} cites no result named {result!r}."
            raise InputError(cause, suggest(result, view.numbers), code="no-such-result")
        result = by_id[result]
    return exhibits.of_finding(site, view, result, for_table=for_table)


def _of_round(
    site: Site, name: str, result: str | None, for_table: bool, slugs: list[str]
) -> Exhibit:
    try:
        stored = site.workspace.round_named(name)
    except InputError as error:
        if not slugs:
            raise
        remedy = f"Nor is it a finding. {suggest(name, slugs)}"
        raise InputError(str(error), remedy, code="no-such-finding") from None
    # Whoever names a round has chosen it, although the site may have no page for it.
    site.disclosure.chosen_experiments.add(site.workspace.ledger.name_today(stored.experiment))
    published = site.round(stored.id)
    if published.fault:
        raise published.fault
    if published.withdrawal:
        raise _refusal(f"{stored.id} is withdrawn: {published.withdrawal_reason}")
    only = Cited(stored, *find_cited(published.all_results, result)) if result else None
    if not (published.disclosure.shows(only.result) if only else published.headline):
        raise _refusal(f"The gate blocks a finding on {stored.id}. `bench publish-gate` says why.")
    return exhibits.of_round(site, published, only, for_table=for_table)


def _macros(site: Site, finding: Finding, warn: Warn) -> str:
    """A bound block, which `bench sync` keeps up to date once `gate.files` lists its file."""

    def is_blocked(slug: str) -> bool:
        return site.disclosure.status(finding) == "blocked"

    def published(cited: Cited) -> Cited:
        return replace(cited, result=site.round(cited.stored.id).view_of(cited.result).result)

    text = f"% {STAMP}\n% <!-- bench {finding.slug} macros --><!-- /bench -->\n"
    [binding] = bindings_in(site.library, ListedFile("", text), is_blocked, published)
    if binding.error:
        raise binding.error
    if binding.withheld:
        warn(f"Every macro gives a word and no number, since {binding.withheld}.")
    return rewritten(text, [binding])


def _refusal(cause: str) -> CheckError:
    remedy = "Nothing was written. Do not use what was exported from it earlier."
    return CheckError(cause, remedy, code="export-refused")


def _write_text(file: Path, text: str) -> None:
    """A slip such as `--to paper.tex` or `--to results.csv` must not cost the user that file."""
    if file.exists() and file.read_bytes().splitlines()[:1] not in (
        [],
        text.encode().splitlines()[:1],
    ):
        cause = f"{file} exists, and `bench export` did not write it."
        raise InputError(cause, "Choose another name, or delete it.", code="export-overwrite")
    write_atomically(file.resolve(), text)
