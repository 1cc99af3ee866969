"""What each bound number or table of a file should say today."""

import html
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from benchledger.analysis.ranking import HOW_TO_READ, Ranking, is_headline
from benchledger.core import numbers
from benchledger.core.errors import BenchError, CheckError
from benchledger.core.numbers import verdict_text
from benchledger.core.result import Result, slice_label
from benchledger.core.rule_ids import RuleId
from benchledger.core.table import Table
from benchledger.core.text import markdown_text, number_markdown
from benchledger.documents.library import Cited, Library
from benchledger.documents.lookups import Figure, field_text, look_up, one_line
from benchledger.documents.macros import macros, withheld_macros
from benchledger.documents.markdown_code import COMMENT
from benchledger.documents.markers import ListedFile, Marker, find_markers
from benchledger.documents.overruled import with_verdicts
from benchledger.documents.records import Finding, Quote
from benchledger.documents.standing import lapse_of

IsBlocked = Callable[[str], bool]
"""Whether the gate blocks the finding with this slug."""
ResultOf = Callable[[Cited], Result]


@dataclass(frozen=True)
class Binding:
    marker: Marker
    shown: str
    wanted: str
    """What is `shown`, when there is an `error`."""
    qualifiers: tuple[tuple[str, str], ...] = ()
    """What must go with it: the target that binds each qualifier, and its text."""
    error: BenchError | None = None
    withheld: str | None = None
    """Why a word is wanted in the place of the number."""
    figure: Figure | None = None

    @property
    def is_stale(self) -> bool:
        return _gist(self.shown) != _gist(self.wanted)


def bindings_in(
    library: Library,
    file: ListedFile,
    is_blocked: IsBlocked = lambda slug: False,
    result_of: ResultOf = lambda cited: cited.result,
) -> list[Binding]:
    """Work out what each marker in a file should show.

    A value is followed by its qualifier, unless the file shows that already. A figure whose verdict
    overrules it is followed by that verdict.
    """
    markers = find_markers(file.text, file.name)
    bindings = [_bind(library, file, marker, result_of, is_blocked) for marker in markers]
    bindings = _with_verdicts(file.text, bindings)
    for position, binding in enumerate(bindings):
        for target, qualifier in binding.qualifiers:
            is_whole = target == f"{binding.marker.target}.qualifier"
            if is_whole and not shows(rewritten(file.text, bindings), qualifier):
                wanted = f"{binding.wanted} ({markdown_text(qualifier)})"
                bindings[position] = replace(binding, wanted=wanted)
    return bindings


def _with_verdicts(text: str, bindings: list[Binding]) -> list[Binding]:
    tabled = {binding.marker.slug for binding in bindings if binding.marker.lookup is None}
    pieces: list[str | Figure] = []
    end = 0
    for binding in bindings:
        figure, marker = binding.figure, binding.marker
        is_untold = figure and figure.cited and marker.slug not in tabled
        pieces += [text[end : marker.start], figure if figure and is_untold else ""]
        end = marker.end
    figures = with_verdicts([*pieces, text[end:]])[1::2]
    return [
        replace(binding, wanted=binding.wanted + figure.suffix)
        if isinstance(figure, Figure)
        else binding
        for binding, figure in zip(bindings, figures, strict=True)
    ]


def rewritten(text: str, bindings: list[Binding]) -> str:
    pieces, end = [], 0
    for binding in bindings:
        if binding.is_stale:
            pieces += [text[end : binding.marker.start], binding.wanted]
            end = binding.marker.end
    return "".join([*pieces, text[end:]])


def unqualified(text: str, bindings: list[Binding]) -> list[tuple[Binding, str, str]]:
    """For each qualifier that `text` lacks: the first binding that needs it, its target, itself."""
    first: dict[str, tuple[Binding, str, str]] = {}
    for binding in bindings:
        for target, qualifier in binding.qualifiers:
            first.setdefault(qualifier, (binding, target, qualifier))
    return [need for qualifier, need in first.items() if not shows(text, qualifier)]


def _bind(
    library: Library, file: ListedFile, marker: Marker, result_of: ResultOf, is_blocked: IsBlocked
) -> Binding:
    shown, figure = file.text[marker.start : marker.end], None
    try:
        finding = library.finding(marker.slug)
        lapse = lapse_of(library, finding)
        if lapse and lapse.withdrawn:
            return _withheld(file, marker, finding, "(withdrawn)", lapse.reason)
        if library.status_of(finding) == "current" and is_blocked(finding.slug):
            reason = lapse.reason if lapse else f"the gate blocks {finding.slug}"
            return _withheld(file, marker, finding, "(withheld)", reason)
        if lapse:
            raise CheckError(
                f"{lapse.reason}.",
                "Bind a current finding, or remove this number.",
                code="finding-not-current",
            )
        if marker.lookup is None:
            cited = {name: library.cited(citation) for name, citation in finding.evidence.items()}
            results = {name: result_of(each) for name, each in cited.items()}
            if marker.block == "macros":
                cited = {name: replace(cited[name], result=results[name]) for name in cited}
                return Binding(marker, shown, macros(library, finding, cited))
            ranked = [each.ranking for each in cited.values() if each.ranking]
            wanted = _as_block(_table(finding, list(results.values()), ranked), file.text, marker)
        else:
            figure = look_up(library, finding, marker.lookup)
            results, text = {}, figure.text
            if figure.cited:
                results = {figure.name: result_of(figure.cited)}
                text = field_text(replace(figure.cited, result=results[figure.name]), figure.field)
            wanted = number_markdown(text)
    except BenchError as error:
        return Binding(marker, shown, shown, error=error)
    qualifiers = tuple(
        (f"{finding.slug}/{name}.qualifier", result.qualifier)
        for name, result in results.items()
        if result.qualifier
    )
    return Binding(marker, shown, wanted, qualifiers, figure=figure)


def _withheld(
    file: ListedFile, marker: Marker, finding: Finding, word: str, reason: str
) -> Binding:
    wanted = word if marker.lookup else _as_block(word, file.text, marker)
    if marker.block == "macros":
        wanted = withheld_macros(finding, word)
    return Binding(marker, file.text[marker.start : marker.end], wanted, withheld=reason)


def _table(finding: Finding, results: list[Result], rankings: list[Ranking]) -> str:
    """A finding's results and quoted figures, with their caveats below."""
    tables = [_ranking_table(ranking) for ranking in rankings]
    if (others := [result for result in results if not is_headline(result)]) or finding.quoted:
        tables.append(results_table(others, finding.quoted).markdown())
    notes = [HOW_TO_READ] if rankings else []
    notes += [result.qualifier for result in results if result.qualifier]
    caveats = (caveat for result in results for caveat in result.caveats)
    telling = (RuleId.CALIBRATED, RuleId.SIBLINGS)
    shown = (c for c in caveats if c.severity != "note" or c.rule in telling)
    notes += [f"{caveat.rule}: {caveat.message}" for caveat in shown]
    notes += [f"Waived {rule}: {reason}" for rule, reason in finding.waive.items()]
    notes += [finding.asymmetry] if finding.asymmetry else []
    notes += quote_notes(finding.quoted)
    listed = "\n".join(f"- {markdown_text(note)}" for note in dict.fromkeys(notes))
    return "\n\n".join([*tables, listed]).rstrip()


def _as_block(markdown: str, text: str, marker: Marker) -> str:
    """Between blank lines, with the file's line ends and the indentation of the marker's line."""
    newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
    line = text[text.rfind("\n", 0, marker.start) + 1 : marker.start]
    indent = line[: len(line) - len(line.lstrip(" \t>"))]
    lines = [(indent + content).rstrip() for content in ("", *markdown.split("\n"), "")]
    return newline.join(["", *lines, indent])


def _gist(markdown: str) -> str:
    """A formatter may rewrap a line or pad a table's cells without making it stale."""
    unpadded = re.sub(r"\| *:?-+:? *(?=\|)", "|-", html.unescape(markdown))
    return one_line(unpadded)


_LINK_OR_TAG = re.compile(r"(?<=\])\([^()\s]*\)|</?[A-Za-z][^<>]*>")


def shows(text: str, qualifier: str) -> bool:
    """The same words in order, however they are wrapped, emphasised or punctuated."""
    visible = COMMENT.sub(" ", text)
    readings = (visible, _LINK_OR_TAG.sub(" ", visible))
    return any(_words(qualifier) in _words(reading) for reading in readings)


def _words(text: str) -> str:
    words = re.findall(r"[^\W_]+", html.unescape(text).casefold())
    return f" {' '.join(words)} " if words else ""


_HEADER = ("Result", "Values", "Change", "Interval", "Noise floor", "n", "Verdict")
_NUMERIC = range(1, 6)


def results_table(results: Iterable[Result], quoted: Mapping[str, Quote]) -> Table:
    quotes = (
        (name, f"{quote.value} (quoted)", "", "", "", "", "not measured here")
        for name, quote in quoted.items()
    )
    return Table(_HEADER, [*map(_row, results), *quotes], _NUMERIC)


def quote_notes(quoted: Mapping[str, Quote]) -> list[str]:
    return [
        f"{name} is quoted from {quote.source.removesuffix('.')}, "
        "and is not comparable with what was measured here."
        for name, quote in quoted.items()
    ]


def _ranking_table(ranking: Ranking) -> str:
    first = ranking.headline
    where = f", where {slice_label(ranking.slice)}" if ranking.slice else ""
    score = f"{numbers.metric_name(first)}{where} ({numbers.sample(first)})"
    header = ("Rank", "Arm", score, "Interval", "Could rank")
    return ranking.table(header).without_empty_columns().markdown()


def _row(result: Result) -> tuple[str, ...]:
    is_level = result.kind == "level"
    name = numbers.subject(result)
    figures = (
        numbers.value(result) if is_level else numbers.arm_values(result),
        "" if is_level else numbers.value(result),
        numbers.interval(result),
        numbers.floor(result),
        numbers.sample(result),
    )
    return (name if "/" in result.id else f"{result.id} ({name})", *figures, verdict_text(result))
