"""Resolves the look-ups `{{ NAME }}` and `{{ NAME.FIELD }}` in prose."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchledger.analysis.ranking import is_headline, ranks_text
from benchledger.core import numbers, phrases
from benchledger.core.errors import BenchError, InputError, Problem, suggest
from benchledger.core.hashing import short
from benchledger.core.result import Result, slice_label
from benchledger.documents.library import Cited, Library
from benchledger.documents.markdown_code import COMMENT, line_at, without_code
from benchledger.documents.records import Document, Finding

LOOKUP = re.compile(r"\{\{(?:([^{}]*)\}\})?")
_NEW_PASSAGE = re.compile(r"\n[ \t>]*(?:\r?\n|(?=\||[-*+] |\d+[.)] ))")


@dataclass(frozen=True)
class Figure:
    """A resolved look-up."""

    text: str
    """Plain text, not yet escaped."""
    finding: Finding
    name: str
    field: str | None
    cited: Cited | None = None
    """None for a figure that is quoted from somebody else."""


def split_prose(library: Library, document: Document) -> list[str | Figure]:
    """Split prose into Markdown and figures. Raise an InputError that lists every bad look-up."""
    body, end, pieces, problems = document.body, 0, list[str | Figure](), []
    for match in LOOKUP.finditer(without_code(body)):
        try:
            pieces += [body[end : match.start()], figure_in(library, document, match[1] or "")]
        except BenchError as error:
            written = one_line(body[match.start() : match.end()])
            line = document.body_line + line_at(body, match.start()) - 1
            problems.append(Problem(f"{written}: {one_line(error)}", document.path, line))
        end = match.end()
    if problems:
        raise InputError(problems, code="invalid-look-up")
    return [piece for piece in (*pieces, body[end:]) if piece]


def figure_in(library: Library, document: Document, written: str) -> Figure:
    """Return the figure that one `{{ ... }}` in a document refers to."""
    form, target = "NAME" if isinstance(document, Finding) else "FINDING/NAME", written.strip()
    if not re.fullmatch(r"[\w./-]+", target) or ("/" in target) != ("/" in form):
        cause = f"A look-up here is {{{{ {form} }}}} or {{{{ {form}.FIELD }}}}, and nothing more."
        raise InputError(cause, "To show braces, put them in backticks.", code="invalid-look-up")
    if isinstance(document, Finding):
        return look_up(library, document, target)
    slug, _, target = target.partition("/")
    finding = library.finding(slug)
    if slug not in document.findings:
        # Otherwise a withdrawal of that finding would not reach this decision.
        cause = f"The decision does not rest on {slug}."
        raise InputError(cause, "Add it to `findings`.", code="not-a-ground", name=slug)
    if finding.status == "draft":
        cause = f"{slug} is a draft, so its numbers are not published."
        raise InputError(cause, code="finding-is-a-draft", name=slug)
    return look_up(library, finding, target)


def look_up(
    library: Library, finding: Finding, target: str, redact: Callable[[Cited], Cited] = lambda c: c
) -> Figure:
    """Resolve `NAME` or `NAME.FIELD` in one finding. `redact` can hide a result's private text."""
    names, name, field = [*finding.evidence, *finding.quoted], target, None
    if target not in names and "." in target:
        name, field = target.rsplit(".", 1)
    if name in finding.evidence:
        cited = redact(library.cited(finding.evidence[name]))
        return Figure(field_text(cited, field), finding, name, field, cited)
    if not (quote := finding.quoted.get(name)):
        cause = f"{finding.slug} cites nothing named {name!r}."
        raise InputError(cause, suggest(name, names), code="no-such-citation", name=name)
    if field not in (None, "value", "source"):
        cause = f"A quoted figure has no field {field!r}."
        raise InputError(cause, "It has `value` and `source`.", code="no-such-field", name=field)
    text = quote.source if field == "source" else f"{quote.value} (quoted)"
    return Figure(text, finding, name, field)


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def _flagged(result: Result, text: str) -> str:
    return f"{text} (invalid)" if result.verdict == "invalid" else text


def _arm_value(result: Result, number: float | None) -> str:
    if result.kind == "level":
        return numbers.value(result)
    # When a difference is compared between two slices, each side is itself a difference.
    return (numbers.change if result.between and result.baseline else numbers.level)(result, number)


def _verdict(result: Result) -> str:
    uncorrected = " (uncorrected)" if result.uncorrected else ""
    return f"{phrases.verdict_word(result)}{phrases.grounds(result)}{uncorrected}"


# Each function formats one field, or returns None if the result has no such field.
_OF_ANY_RESULT: dict[str, Callable[[Result], str | None]] = {
    "value": lambda r: _flagged(r, numbers.value(r)),
    "low": lambda r: numbers.amount(r, r.low),
    "high": lambda r: numbers.amount(r, r.high),
    "interval": numbers.interval,
    "arm_value": lambda r: _arm_value(r, r.arm_value),
    "noise_floor": lambda r: numbers.size(r, r.noise_floor),
    "noise_floor_basis": lambda r: r.noise_floor_basis,
    "n_items": lambda r: f"{r.n_items:,}",
    "n_total": lambda r: None if r.n_total is None else f"{r.n_total:,}",
    "sample": numbers.sample,
    "verdict": lambda r: r.verdict and _verdict(r),
    "chance": lambda r: None if r.chance is None else numbers.declared(r, r.chance),
    "rank": lambda r: str(r.rank.rank) if r.rank else None,
    "ranks": lambda r: ranks_text(r.rank) if r.rank else None,
    "expect": lambda r: r.expect and phrases.verdict_word(r, r.expect),
    "held": lambda r: None if r.held is None else "held" if r.held else "failed",
    "qualifier": lambda r: r.qualifier,
    "subject": phrases.subject,
    "id": lambda r: r.id,
    "metric": lambda r: r.wording.metric or r.metric,
    "arm": lambda r: r.wording.arm(r.arm),
    "slice": lambda r: slice_label(r.slice) if r.slice else None,
    "unit": lambda r: r.unit,
    "method": lambda r: r.method,
    "model": lambda r: r.named_model,
    "judge": lambda r: r.judge,
    "fingerprint": lambda r: short(r.fingerprint),
}
_OF_A_DIFFERENCE: dict[str, Callable[[Result], str | None]] = {
    "delta": _OF_ANY_RESULT["value"],
    "baseline": lambda r: r.baseline and r.wording.arm(r.baseline),
    "baseline_value": lambda r: _arm_value(r, r.baseline_value),
    "p": lambda r: numbers.p_value(r.p),
    "p_adjusted": lambda r: numbers.p_value(r.p_adjusted),
    "margin": lambda r: None if r.margin is None else numbers.size(r, r.margin),
    "resolvable": lambda r: numbers.size(r, r.resolvable),
    "gained": lambda r: f"{r.flips.gained:,}" if r.flips else None,
    "lost": lambda r: f"{r.flips.lost:,}" if r.flips else None,
    "tied": lambda r: f"{r.flips.tied:,}" if r.flips else None,
}
FIELDS = (*_OF_ANY_RESULT, *_OF_A_DIFFERENCE, "round", "date")


def field_text(cited: Cited, field: str | None) -> str:
    """Format one field. With no field, give the value and its interval, or a ranking's leader."""
    result, plan = cited.result, cited.stored.plan
    if cited.ranking and field in (None, "subject"):
        return cited.ranking.subject if field else cited.ranking.sentence
    if field is None:
        return _flagged(result, numbers.value_with_interval(result))
    if field in ("round", "date"):
        return cited.stored.id if field == "round" else f"{plan.measured or plan.created:%Y-%m-%d}"
    is_tested = result.chance is not None and field in ("p", "p_adjusted")
    if field not in FIELDS:
        cause, remedy = f"A result has no field {field!r}.", suggest(field, FIELDS)
    elif field in _OF_A_DIFFERENCE and result.kind == "level" and not is_tested:
        cause, remedy = f"{result.id} is a level, which has no {field}.", "Use `.value`."
    elif (text := (_OF_ANY_RESULT | _OF_A_DIFFERENCE)[field](result)) is None:
        cause, remedy = f"The result {result.id} has no {field}.", ""
    else:
        return text
    raise InputError(cause, remedy, code="no-such-field", name=field)


OF_THE_CHANGE = (None, "value", "delta", "interval", "low", "high", "p", "p_adjusted", "gained")
_OF_THE_ARMS = {"baseline_value", "arm_value"}


def overruling_verdict(result: Result) -> str | None:
    """Return the verdict of a result whose interval looks like a win although it is not one.

    Missing trials, the noise floor and Holm's correction can each change the verdict and leave the
    interval as it is.
    """
    no_gain = result.chance if result.kind == "level" else 0.0
    if no_gain is None or result.low is None or result.high is None or is_headline(result):
        return None
    sign = 1 if result.better == "higher" else -1
    least_gain, most_gain = sorted(sign * (end - no_gain) for end in (result.low, result.high))
    # Against a rival, or between two slices, a difference matters in either direction.
    is_either_way = result.has_rival or result.between is not None
    misleads = least_gain > 0 or (is_either_way and most_gain < 0)
    if result.verdict == "inconclusive" and result.held is False and result.margin is not None:
        is_within = result.expect == "equivalent" and most_gain <= result.margin
        misleads |= least_gain >= -result.margin and (result.expect == "no-worse" or is_within)
    is_overruled = misleads and result.verdict in ("inconclusive", "equivalent")
    return phrases.verdict_word(result) if is_overruled else None


def verdict_suffixes(pieces: Sequence[str | Figure]) -> dict[int, str]:
    """Return the verdicts that must follow misleading figures, by each figure's position.

    A paragraph, list item or table row gets each verdict once. It gets none if it already has the
    word, or if the document looks the verdict up anywhere.
    """
    passages, stated, verdicts = [""], set(), {}
    shown = defaultdict[tuple[int, str, str], dict[int, str | None]](dict)
    for place, piece in enumerate(pieces):
        if isinstance(piece, str):
            rest, *later = _NEW_PASSAGE.split(COMMENT.sub(" ", piece))
            passages[-1:] = [passages[-1] + rest, *later]
        elif piece.field in ("verdict", "held"):
            stated.add((piece.finding.slug, piece.name))
        elif piece.cited and (verdict := overruling_verdict(piece.cited.result)):
            shown[len(passages) - 1, piece.finding.slug, piece.name][place] = piece.field
            verdicts[place] = verdict
    suffixes = {}
    for (passage, slug, name), fields in shown.items():
        places = [place for place, field in fields.items() if field in OF_THE_CHANGE]
        if not places and {*fields.values()} >= _OF_THE_ARMS:
            places = [place for place, field in fields.items() if field in _OF_THE_ARMS]
        for last in places[-1:]:
            if (slug, name) not in stated and verdicts[last] not in passages[passage].casefold():
                suffixes[last] = f" ({verdicts[last]})"
    return suffixes
