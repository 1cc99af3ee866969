"""Figures that look like a win although a rule took the verdict away. They must say so.

Gaps filled least favourably, the noise floor and Holm's correction all leave the interval as it is.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from benchledger.core import numbers
from benchledger.core.result import Result
from benchledger.documents.lookups import Figure
from benchledger.documents.markdown_code import COMMENT

OF_THE_CHANGE = (None, "value", "delta", "interval", "low", "high", "p", "p_adjusted", "gained")
_OF_THE_ARMS = {"baseline_value", "arm_value"}
_NEW_PASSAGE = re.compile(r"\n[ \t>]*(?:\r?\n|(?=\||[-*+] |\d+[.)] ))")


def with_verdicts(pieces: Sequence[str | Figure]) -> list[str | Figure]:
    """A document's prose and figures, with `verdict` set once a passage on those that owe one.

    None is owed where the document looks the verdict up, or the passage has it in words.
    """
    cited = {n: p for n, p in enumerate(pieces) if isinstance(p, Figure) and p.cited}
    told = {(f.finding.slug, f.name) for f in cited.values() if f.field in ("verdict", "held")}
    owed: dict[int, Figure] = {}
    for words, places in _passages(pieces):
        by_result: dict[tuple[str, str], list[int]] = {}
        for n in filter(cited.__contains__, places):
            by_result.setdefault((cited[n].finding.slug, cited[n].name), []).append(n)
        for own in (own for result, own in by_result.items() if result not in told):
            telling = [n for n in own if cited[n].field in OF_THE_CHANGE]
            if not telling and {cited[n].field for n in own} >= _OF_THE_ARMS:
                telling = [n for n in own if cited[n].field in _OF_THE_ARMS]
            for last in telling[-1:]:
                source = cited[last].cited
                verdict = source and overruling_verdict(source.result)
                if verdict and verdict not in words.casefold():
                    owed[last] = replace(cited[last], verdict=verdict)
    return [owed.get(n, piece) for n, piece in enumerate(pieces)]


def _passages(pieces: Sequence[str | Figure]) -> Iterator[tuple[str, list[int]]]:
    """Each paragraph, list item and table row: its own words, and the places of its figures."""
    words, places = "", list[int]()
    for n, piece in enumerate(pieces):
        if isinstance(piece, Figure):
            places.append(n)
            continue
        first, *others = _NEW_PASSAGE.split(COMMENT.sub(" ", piece))
        words += first
        for beginning in others:
            yield words, places
            words, places = beginning, []
    yield words, places


def overruling_verdict(result: Result) -> str | None:
    if result.kind == "level" or result.low is None or result.high is None:
        return None
    least_gain, most_gain = (
        (result.low, result.high) if result.better == "higher" else (-result.high, -result.low)
    )
    # A rival's loss, or a gap between two slices, is news whichever way it points.
    is_either_way = result.has_rival or result.between is not None
    seems_a_change = least_gain > 0 or (is_either_way and most_gain < 0)
    seems_to_hold = (
        result.held is False
        and result.margin is not None
        and least_gain >= -result.margin
        and (
            result.expect == "no-worse"
            or (result.expect == "equivalent" and most_gain <= result.margin)
        )
    )
    is_overruled = (result.verdict == "inconclusive" and (seems_a_change or seems_to_hold)) or (
        result.verdict == "equivalent" and seems_a_change
    )
    return numbers.verdict_word(result) if is_overruled else None
