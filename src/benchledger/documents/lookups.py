"""`{{ NAME }}` and `{{ NAME.FIELD }}` in prose: look-ups, not a template language."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from benchledger.analysis.ranking import ranks_text
from benchledger.core import numbers
from benchledger.core.errors import BenchError, InputError, Problem, suggest
from benchledger.core.hashing import short
from benchledger.core.result import Result, slice_label
from benchledger.documents.library import Cited, Library
from benchledger.documents.markdown_code import line_at, without_code
from benchledger.documents.records import Decision, Finding, Quote

LOOKUP = re.compile(r"\{\{(?:([^{}]*)\}\})?")
_TARGET = re.compile(r"[\w./-]+")


@dataclass(frozen=True)
class Figure:
    """A resolved look-up: measured, with `cited`, or somebody else's, with `quote`."""

    text: str
    """Plain text, not yet escaped. A quoted value says that it is quoted."""
    finding: Finding
    name: str
    field: str | None
    cited: Cited | None = None
    quote: Quote | None = None
    verdict: str | None = None
    """Where it must follow the figure: see `overruled.py`."""

    @property
    def suffix(self) -> str:
        return f" ({self.verdict})" if self.verdict else ""


def split_prose(library: Library, document: Finding | Decision) -> list[str | Figure]:
    """The author's Markdown and the figures in it, in order. InputError lists every bad look-up."""
    body, end = document.body, 0
    pieces: list[str | Figure] = []
    problems = []
    for match in LOOKUP.finditer(without_code(body)):
        try:
            pieces += [body[end : match.start()], _figure_in(library, document, match[1])]
        except BenchError as error:
            written = one_line(body[match.start() : match.end()])
            line = document.body_line + line_at(body, match.start()) - 1
            problems.append(Problem(f"{written}: {one_line(error)}", document.path, line))
        end = match.end()
    if problems:
        raise InputError(problems, code="invalid-look-up")
    return [piece for piece in (*pieces, body[end:]) if piece]


def look_up(library: Library, finding: Finding, target: str) -> Figure:
    """`NAME` or `NAME.FIELD`, in one finding."""
    names = [*finding.evidence, *finding.quoted]
    name, field = target, None
    if target not in names and "." in target:
        name, field = target.rsplit(".", 1)
    if name in finding.evidence:
        cited = library.cited(finding.evidence[name])
        return Figure(field_text(cited, field), finding, name, field, cited=cited)
    if name in finding.quoted:
        quote = finding.quoted[name]
        return Figure(_quote_text(quote, field), finding, name, field, quote=quote)
    raise InputError(
        f"{finding.slug} cites nothing named {name!r}.",
        suggest(name, names),
        code="no-such-citation",
        name=name,
    )


def one_line(text: object) -> str:
    return " ".join(str(text).split())


def _figure_in(library: Library, document: Finding | Decision, written: str | None) -> Figure:
    form = "NAME" if isinstance(document, Finding) else "FINDING/NAME"
    target = (written or "").strip()
    if not _TARGET.fullmatch(target) or ("/" in target) != ("/" in form):
        raise InputError(
            f"A look-up here is {{{{ {form} }}}} or {{{{ {form}.FIELD }}}}, and nothing more.",
            "To show braces, put them in backticks.",
            code="invalid-look-up",
        )
    if isinstance(document, Finding):
        return look_up(library, document, target)
    slug, _, target = target.partition("/")
    finding = library.finding(slug)
    if slug not in document.findings:
        # Otherwise a withdrawal of that finding would not reach this decision.
        raise InputError(
            f"The decision does not rest on {slug}.", "Add it to `findings`.", code="not-a-ground"
        )
    if finding.status == "draft":
        raise InputError(
            f"{slug} is a draft, whose numbers are not published.", code="finding-is-a-draft"
        )
    return look_up(library, finding, target)


def _quote_text(quote: Quote, field: str | None) -> str:
    if field in (None, "value"):
        return f"{quote.value} (quoted)"
    if field == "source":
        return quote.source
    raise InputError(
        f"A quoted figure has no field {field!r}.",
        "It has `value` and `source`.",
        code="no-such-field",
    )


# None: this result has no such thing, which is not the same as unmeasured.
Writer = Callable[[Result], str | None]


def _flagged(result: Result, text: str) -> str:
    return f"{text} (invalid)" if result.verdict == "invalid" else text


def _arm_value(result: Result, number: float | None) -> str:
    if result.kind == "level":
        return numbers.value(result)
    # Two slices of a difference are themselves differences.
    return (numbers.change if result.between and result.baseline else numbers.level)(result, number)


def _count(n: int | None) -> str | None:
    return None if n is None else f"{n:,}"


def _size(result: Result, number: float | None) -> str:
    return numbers.change(result, number, signed=False)


_OF_ANY_RESULT: dict[str, Writer] = {
    "value": lambda r: _flagged(r, numbers.value(r)),
    "low": lambda r: numbers.amount(r, r.low),
    "high": lambda r: numbers.amount(r, r.high),
    "interval": numbers.interval,
    "arm_value": lambda r: _arm_value(r, r.arm_value),
    "noise_floor": lambda r: _size(r, r.noise_floor),
    "noise_floor_basis": lambda r: r.noise_floor_basis,
    "n_items": lambda r: _count(r.n_items),
    "n_total": lambda r: _count(r.n_total),
    "sample": numbers.sample,
    "verdict": lambda r: r.verdict and _verdict(r),
    "chance": lambda r: None if r.chance is None else numbers.declared(r, r.chance),
    "rank": lambda r: str(r.rank.rank) if r.rank else None,
    "ranks": lambda r: ranks_text(r.rank) if r.rank else None,
    "expect": lambda r: r.expect and numbers.verdict_word(r, r.expect),
    "held": lambda r: None if r.held is None else "held" if r.held else "failed",
    "qualifier": lambda r: r.qualifier,
    "subject": numbers.subject,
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
_OF_A_DIFFERENCE: dict[str, Writer] = {
    "delta": _OF_ANY_RESULT["value"],
    "baseline": lambda r: r.baseline and r.wording.arm(r.baseline),
    "baseline_value": lambda r: _arm_value(r, r.baseline_value),
    "p": lambda r: numbers.p_value(r.p),
    "p_adjusted": lambda r: numbers.p_value(r.p_adjusted),
    "margin": lambda r: None if r.margin is None else _size(r, r.margin),
    "resolvable": lambda r: _size(r, r.resolvable),
    "gained": lambda r: _count(r.flips.gained if r.flips else None),
    "lost": lambda r: _count(r.flips.lost if r.flips else None),
    "tied": lambda r: _count(r.flips.tied if r.flips else None),
}
_OF_THE_ROUND: dict[str, Callable[[Cited], str]] = {
    "round": lambda cited: cited.stored.id,
    "date": lambda cited: f"{cited.stored.plan.measured or cited.stored.plan.created:%Y-%m-%d}",
}

FIELDS = (*_OF_ANY_RESULT, *_OF_A_DIFFERENCE, *_OF_THE_ROUND)


def _verdict(result: Result) -> str:
    uncorrected = " (uncorrected)" if result.uncorrected else ""
    return f"{numbers.verdict_word(result)}{numbers.grounds(result)}{uncorrected}"


def field_text(cited: Cited, field: str | None) -> str:
    """Without a field: the value with its interval, or who leads a ranking."""
    result = cited.result
    if field is None and cited.ranking:
        return cited.ranking.sentence
    if field == "subject" and cited.ranking:
        return cited.ranking.subject
    if field is None:
        return _flagged(result, numbers.value_with_interval(result))
    if field in _OF_THE_ROUND:
        return _OF_THE_ROUND[field](cited)
    if field not in FIELDS:
        raise InputError(
            f"A result has no field {field!r}.",
            suggest(field, FIELDS),
            code="no-such-field",
            name=field,
        )
    is_tested = result.chance is not None and field in ("p", "p_adjusted")
    if field in _OF_A_DIFFERENCE and result.kind == "level" and not is_tested:
        raise InputError(
            f"{result.id} is a level, which has no {field}.", "Use `.value`.", code="no-such-field"
        )
    text = (_OF_ANY_RESULT.get(field) or _OF_A_DIFFERENCE[field])(result)
    if text is None:
        raise InputError(f"The result {result.id} has no {field}.", code="no-such-field")
    return text
