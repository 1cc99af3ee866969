"""Works out the text that each bound number or table in a file should have today."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from benchledger.analysis.ranking import HOW_TO_READ, Ranking, is_headline
from benchledger.core import numbers, phrases
from benchledger.core.errors import BenchError, CheckError
from benchledger.core.result import Result, slice_label
from benchledger.core.rule_ids import RuleId
from benchledger.core.table import Table
from benchledger.core.text import markdown_text, number_markdown
from benchledger.documents.library import Cited, Library
from benchledger.documents.lookups import Figure, look_up, one_line, verdict_suffixes
from benchledger.documents.macros import as_latex, macros
from benchledger.documents.markdown_code import COMMENT
from benchledger.documents.markers import ListedFile, Marker, find_markers
from benchledger.documents.records import Finding, Quote
from benchledger.documents.standing import lapse_of

TELLING_NOTES = (RuleId.CALIBRATED, RuleId.SIBLINGS, RuleId.NOISE_FLOOR)
"""The rules whose notes go with a table or a figure, although they are not warnings."""
_LINK_OR_TAG = re.compile(r"(?<=\])\([^()\s]*\)|</?[A-Za-z][^<>]*>")


@dataclass
class Binding:
    marker: Marker
    shown: str
    wanted: str
    """The same as `shown` if there is an `error`."""
    qualifiers: tuple[tuple[str, str], ...] = ()
    """The qualifiers that the file must show, each as a marker's target and its text."""
    error: BenchError | None = None
    withheld: str | None = None
    """Why `wanted` is a word instead of the number."""
    figure: Figure | None = None

    @property
    def is_stale(self) -> bool:
        """Whether `shown` differs from `wanted`, apart from line wrapping and table padding."""
        texts = (html.unescape(text) for text in (self.shown, self.wanted))
        shown, wanted = (one_line(re.sub(r"\| *:?-+:? *(?=\|)", "|-", text)) for text in texts)
        return shown != wanted


def bindings_in(
    library: Library,
    file: ListedFile,
    is_blocked: Callable[[str], bool] = lambda slug: False,
    redact: Callable[[Cited], Cited] = lambda cited: cited,
) -> list[Binding]:
    """Work out what each marker in a file should show. `redact` can hide private text.

    A value is followed by its qualifier, unless the file shows that already. A misleading figure
    is followed by its verdict, unless the file has its finding's table.
    """
    markers = find_markers(file.text, file.name)
    tabled = {marker.slug for marker in markers if marker.block}
    bindings, pieces, end = [], list[str | Figure](), 0
    for marker in markers:
        shown = file.text[marker.start : marker.end]
        bindings.append(binding := Binding(marker, shown, shown))
        try:
            _fill(binding, library, file.text, is_blocked, redact)
        except BenchError as error:
            binding.error = error
        figure = binding.figure if marker.slug not in tabled else None
        pieces += [file.text[end : marker.start], figure or ""]
        end = marker.end
    for place, suffix in verdict_suffixes([*pieces, file.text[end:]]).items():
        bindings[place // 2].wanted += suffix
    for binding in bindings:
        qualifier = dict(binding.qualifiers).get(f"{binding.marker.target}.qualifier")
        if qualifier and not _shows(rewritten(file.text, bindings), qualifier):
            binding.wanted += f" ({markdown_text(qualifier)})"
    return bindings


def _fill(
    binding: Binding,
    library: Library,
    text: str,
    is_blocked: Callable[[str], bool],
    redact: Callable[[Cited], Cited],
) -> None:
    marker, finding = binding.marker, library.finding(binding.marker.slug)
    lapse, word, cited = lapse_of(library, finding), "", {}
    if lapse and lapse.withdrawn:
        word, binding.withheld = "(withdrawn)", lapse.reason
    elif library.status_of(finding) == "current" and is_blocked(finding.slug):
        word = "(withheld)"
        binding.withheld = lapse.reason if lapse else f"the gate blocks {finding.slug}"
    elif lapse:
        remedy = "Bind a current finding, or remove this number."
        raise CheckError(f"{lapse.reason}.", remedy, code="finding-not-current", name=finding.slug)
    elif marker.block:
        cited = {name: redact(library.cited(each)) for name, each in finding.evidence.items()}

    if marker.block == "macros":
        # A withheld macro is still defined, so that the paper still compiles.
        binding.wanted = macros(
            finding, lambda target: word or as_latex(look_up(library, finding, target, redact))
        )
        return
    if marker.block:
        binding.wanted = _as_block(word or _table(finding, [*cited.values()]), text, marker)
    elif word:
        binding.wanted = word
    else:
        binding.figure = figure = look_up(library, finding, marker.lookup or "", redact)
        binding.wanted = number_markdown(figure.text)
        cited = {figure.name: figure.cited} if figure.cited else {}
    binding.qualifiers = tuple(
        (f"{finding.slug}/{name}.qualifier", each.result.qualifier)
        for name, each in cited.items()
        if each.result.qualifier
    )


def rewritten(text: str, bindings: list[Binding]) -> str:
    """Replace the stale numbers in a file's text."""
    for each in reversed(bindings):
        if each.is_stale:
            start, end, padding = each.marker.start, each.marker.end, each.marker.padding
            text = text[:start] + padding + each.wanted + padding + text[end:]
    return text


def unqualified(text: str, bindings: list[Binding]) -> list[tuple[Binding, str, str]]:
    """List the qualifiers that `text` lacks, as the first binding, the target and the qualifier."""
    first: dict[str, tuple[Binding, str, str]] = {}
    for binding in bindings:
        for target, qualifier in binding.qualifiers:
            first.setdefault(qualifier, (binding, target, qualifier))
    return [need for qualifier, need in first.items() if not _shows(text, qualifier)]


def _shows(text: str, qualifier: str) -> bool:
    """Return whether the text has the qualifier's words in order, ignoring all formatting."""

    def words(markdown: str) -> str:
        found = re.findall(r"[^\W_]+", html.unescape(markdown).casefold())
        return f" {' '.join(found)} " if found else ""

    visible = COMMENT.sub(" ", text)
    return any(words(qualifier) in words(t) for t in (visible, _LINK_OR_TAG.sub(" ", visible)))


def _as_block(markdown: str, text: str, marker: Marker) -> str:
    """Surround Markdown with blank lines, using the file's line ends and the marker's indent."""
    newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    line = text[text.rfind("\n", 0, marker.start) + 1 : marker.start]
    indent = line[: len(line) - len(line.lstrip(" \t>"))]
    lines = [(indent + content).rstrip() for content in ("", *markdown.split("\n"), "")]
    return newline.join(["", *lines, indent])


def _table(finding: Finding, cited: list[Cited]) -> str:
    """Tabulate a finding's results and quoted figures, with their caveats below."""
    results = [each.result for each in cited]
    tables = [_ranking_table(each.ranking) for each in cited if each.ranking]
    notes = [HOW_TO_READ if tables else None, *(result.qualifier for result in results)]
    if (others := [result for result in results if not is_headline(result)]) or finding.quoted:
        tables.append(results_table(others, finding.quoted))
    for caveat in (caveat for result in results for caveat in result.caveats):
        if caveat.severity != "note" or caveat.rule in TELLING_NOTES:
            notes.append(f"{caveat.rule}: {caveat.message}")
    notes += [f"Waived {rule}: {reason}" for rule, reason in finding.waive.items()]
    notes += [finding.asymmetry, *quote_notes(finding.quoted)]
    listed = "\n".join(f"- {markdown_text(note)}" for note in dict.fromkeys(notes) if note)
    return "\n\n".join([*(table.markdown() for table in tables), listed]).rstrip()


def results_table(results: Iterable[Result], quoted: Mapping[str, Quote]) -> Table:
    rows: list[tuple[str, ...]] = []
    for r in results:
        name, value = phrases.subject(r), numbers.value(r)
        values = (value, "") if r.kind == "level" else (numbers.arm_values(r), value)
        rest = numbers.interval(r), numbers.floor(r), numbers.sample(r), phrases.verdict_text(r)
        rows.append((name if "/" in r.id else f"{r.id} ({name})", *values, *rest))
    for name, quote in quoted.items():
        rows.append((name, f"{quote.value} (quoted)", "", "", "", "", "not measured here"))
    header = ("Result", "Values", "Change", "Interval", "Noise floor", "n", "Verdict")
    return Table(header, rows, numeric=range(1, 6))


def quote_notes(quoted: Mapping[str, Quote]) -> list[str]:
    return [
        f"{name} is quoted from {quote.source.removesuffix('.')}, "
        "and is not comparable with what was measured here."
        for name, quote in quoted.items()
    ]


def _ranking_table(ranking: Ranking) -> Table:
    where = f", where {slice_label(ranking.slice)}" if ranking.slice else ""
    score = f"{phrases.metric_name(ranking.headline)}{where} ({numbers.sample(ranking.headline)})"
    return ranking.table(("Rank", "Arm", score, "Interval", "Could rank")).without_empty_columns()
