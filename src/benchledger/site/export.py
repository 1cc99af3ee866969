"""`bench export`: writes a figure, a table or LaTeX macros, with no more than the site shows."""

from collections.abc import Callable
from pathlib import Path

from benchledger.analysis.ranking import find_cited
from benchledger.core.errors import CheckError, InputError, no_such, suggest
from benchledger.core.files import write_atomically
from benchledger.documents.bindings import BoundFile
from benchledger.documents.library import Cited, document_files
from benchledger.documents.records import FINDINGS, Finding
from benchledger.ledger.workspace import Workspace
from benchledger.report.exhibit import STAMP, Exhibit
from benchledger.site.views import exhibits
from benchledger.site.views.finding import FindingView
from benchledger.site.views.site import Site

_TABLES = {".tex": Exhibit.latex, ".md": Exhibit.markdown, ".csv": Exhibit.csv}
_NOT_WRITTEN = "Nothing was written. Do not use what was exported from it earlier."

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
        return exhibits.of_finding(site, view, result and names[result], for_table=for_table)
    raise CheckError(cause, _NOT_WRITTEN, code="export-refused", name=slug)


def _of_round(
    site: Site, name: str, result: str | None, for_table: bool, slugs: list[str]
) -> Exhibit:
    try:
        stored = site.workspace.round_named(name)
    except InputError as error:
        remedy = f"It is not a finding either. {suggest(name, slugs)}" if slugs else ""
        raise InputError(str(error), remedy, code=error.code, name=name) from None
    # Naming a round chooses it for publication, although the site may have no page for it.
    site.public.chosen_experiments.add(site.public.experiment_of(stored.id))
    if (published := site.round(stored.id)).fault:
        raise published.fault
    only = Cited(stored, *find_cited(published.all_results, result)) if result else None
    if published.withdrawal:
        cause = f"{stored.id} is withdrawn: {published.withdrawal_reason}"
    elif not (published.disclosure.shows(only.result) if only else published.headline):
        cause = f"The gate blocks a finding on {stored.id}. `bench publish-gate` says why."
    else:
        return exhibits.of_round(site, published, only, for_table=for_table)
    raise CheckError(cause, _NOT_WRITTEN, code="export-refused", round=stored.id)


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
