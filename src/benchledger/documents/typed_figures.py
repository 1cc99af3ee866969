"""Finds hand-typed figures that look like results."""

import re
from collections.abc import Iterable

from benchledger.documents.markdown_code import blanked, line_at, without_code
from benchledger.documents.markers import Marker, scan_markers

_NOT_PROSE = re.compile(
    r"<!--.*?-->|\{\{[^{}]*\}\}"
    r"|<(pre|code|style|script)\b.*?</\1>|</?[a-z][^<>]*>|\b[a-z][a-z+]{1,9}://\S+"
    r"|(?<=\])\([^()\s]*\)|\{[:\s][^{}\n]*\}|\$\$.*?\$\$",
    re.S | re.I,
)
_INDENTED = re.compile(r"^(\S[^\n]*\n(?:[ \t]*\n)+)((?:(?: {4}|\t)[^\n]*(?:\n+|\Z))+)", re.M)
_HOLDS_INDENTED_PROSE = re.compile(r"[-*+] |\d+[.)] |!!!|\?\?\?|===|: ")

_START = r"(?<![\w.,/#§$€£:=^~-])[-+−]?"
_NUMBER = r"\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?"
_POINTS = r"(?:percentage )?(?:points?|pts?|pp)\b"
_END = r"(?![\w/%-]|[.,]\d)"
# These forms are only ever used for results.
_CERTAIN = (
    rf"{_START}\d+[.,]\d+\s?(?:%|percent\b|{_POINTS})",
    rf"(?<![\w-])[-+−]\d+\s?(?:%|{_POINTS})",
    rf"{_START}(?:{_NUMBER})\s?(?:[x×%]|times) (?:faster|slower|better|worse|cheaper)\b",
    r"\bp\s?=\s?0?\.\d+",
)
# These forms count as results only in a sentence about results.
_LIKELY = (
    rf"{_START}\d+\s?(?:%|percent\b|{_POINTS})",
    rf"{_START}0\.\d{{2,}}{_END}",
    rf"{_START}(?:{_NUMBER})\s?(?:[x×]|[nµμu]s|ms){_END}",
    rf"{_START}\d+\.\d+\s?(?:s|seconds){_END}",
    rf"{_START}(?P<part>[1-9]\d*|0)(?:/| of | out of )(?P<whole>[1-9]\d+){_END}",
)
_FIGURE = re.compile(f"(?P<certain>{'|'.join(_CERTAIN)})|{'|'.join(_LIKELY)}", re.I)

_OF_RESULTS = (
    r"accura|recall|precision|f1\b|scor(?:e|ing)|pass(?:e[sd]| rate|@|\^)|success|solve|resolved"
    r"|correct|answered|improv|regress|gain|outperform|beat|baseline|latenc|throughput|faster"
    r"|slower|speed-?up|median|p(?:50|95|99)\b|mrr|ndcg|bleu|rouge|achiev|reach|rose\b|fell\b"
    r"|dropped|called|hit rate|error rate"
)
_A_SETTING_BEFORE = re.compile(
    r"(?:\b(?:at least|at most|margin|threshold|limit|target|tolerance|budget|timeout|default"
    r"|defaults to|alpha|α|temperature|version|release|python|confidence|power|on|since|until)"
    r"(?: of| is| level)?:?|[<>≤≥]=?)\s*$",
    re.I,
)
_A_SETTING_AFTER = re.compile(
    r"[\s-]*(?:(?:\w+[\s-])?(?:interval|confidence|credible)|CIs?\b|level|power|margin|threshold"
    r"|limit|budget|timeout|tolerance)",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?]\s|\n\s*\n|\n(?=\s*(?:[-*+#]|\d+[.)]) )")


def typed_figures(text: str, metrics: Iterable[str]) -> dict[int, list[str]]:
    """List the typed results by line. A sentence that names one of `metrics` is about results."""
    prose = _prose(re.sub(r"\r\n?", "\n", text))
    names = (rf"{re.escape(metric).replace('_', '[_ ]')}\b" for metric in metrics)
    of_results = re.compile(rf"\b(?:{'|'.join([_OF_RESULTS, *names])})", re.I)
    found: dict[int, list[str]] = {}
    for match in _FIGURE.finditer(prose):
        before, after = prose[max(0, match.start() - 500) : match.start()], prose[match.end() :]
        if _A_SETTING_AFTER.match(after) or _is_setting(before[-30:], match):
            continue
        if match["whole"] and int(match["part"]) > int(match["whole"]):
            continue
        sentence = _SENTENCE_END.split(before)[-1] + _SENTENCE_END.split(after, maxsplit=1)[0]
        if match["certain"] or of_results.search(sentence):
            found.setdefault(line_at(prose, match.start()), []).append(match[0])
    return found


def _is_setting(before: str, figure: re.Match[str]) -> bool:
    """Return whether the preceding words make a figure a setting, or a date such as 12/25."""
    word = _A_SETTING_BEFORE.search(before)
    if word and word[0].strip().lower() in ("on", "since", "until"):
        return bool(figure["whole"]) and "/" in figure[0] and int(figure["whole"]) <= 31
    return word is not None


def _prose(text: str) -> str:
    """Blank out the code, the bound numbers and the markup."""
    bound = (each for each in scan_markers(text, "") if isinstance(each, Marker))
    text = blanked(without_code(text), ((each.start, each.end) for each in bound))
    text = blanked(text, (match.span() for match in _NOT_PROSE.finditer(text)))
    code = (m for m in _INDENTED.finditer(text) if not _HOLDS_INDENTED_PROSE.match(m[1]))
    return blanked(text, (match.span(2) for match in code))
