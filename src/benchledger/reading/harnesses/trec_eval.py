"""Reads the output of `trec_eval -q`: a measure, a query and a value on each line."""

import re
from collections import defaultdict

from benchledger.core.errors import InputError, Problem
from benchledger.reading.harnesses._names import column_names, public_id, public_text
from benchledger.reading.harnesses._rows import (
    Row,
    mean,
    measured,
    sheet_of_rows,
    unit_range,
)
from benchledger.reading.plain.finish import NoRowsError
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "trec_eval"
_ALL = "all"
_MEASURE = (
    r"runid|num_\w+|(?:gm_)?(?:map|bpref)\w*|Rprec\w*|recip_rank|iprec_at_recall_[\d.]+|infAP|"
    r"(?:P|recall|success|relative_P)_?\d+|R?ndcg\w*|set_\w+|11pt_avg|utility|(?:bin)?G|"
    r"rbp(?:_resid)?(?:_p=[\d.]+)?"
)
_START = re.compile(
    rf"\s*(?:{_MEASURE})[ \t]+\S+[ \t]+(?:-?(?:[\d.]+(?:[eE][+-]?\d+)?|nan)\s|(?<=all\s)\S+\s)"
)
_HIGHER_IS_BETTER = re.compile(
    r"(?:(?:gm_)?(?:map|bpref)|map_cut|Rprec(?:_mult)?|recip_rank|iprec_at_recall|infAP|P|recall"
    r"|success|relative_P|R?ndcg(?:_cut|_rel|_p)?|set_(?:P|relative_P|recall|map|F)|11pt_avg"
    r"|utility|(?:bin)?G|yaap|rbp|prefs_(?:simp|pair|avgjg)(?:_Rnonrel)?(?:_ret|_imp)?)"
    r"(?:_avgjg)?(?:_?[-\d.,=]+|_p=[\d.]+)?"
)
"""trec_eval's measures of effectiveness, with any cut-off or parameters. Its other measures
count documents, or say how much is unjudged."""
_LAST_DIGIT = 1e-4
_USUAL = ("map", "ndcg", "ndcg_cut_10", "recip_rank", "P_10")


def _recognises(source: Source) -> bool:
    return _START.match(f"{source.head}\n") is not None


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    values, run = _values(source)
    summary = values.pop(_ALL, {})
    if not values:
        cause = "has only aggregates, over all queries"
        raise NoRowsError(
            Problem(cause, source.origin),
            "Print each query's with `trec_eval -q`.",
            code="only-aggregates",
        )
    measures = list(dict.fromkeys(measure for own in values.values() for measure in own))
    scores = [measure for measure in measures if _HIGHER_IS_BETTER.fullmatch(measure)]
    # Left to itself, trec_eval prints some thirty measures.
    usual = (len(scores) > len(_USUAL) and [m for m in _USUAL if m in scores]) or scores
    names = column_names(dict.fromkeys([*usual, *measures]))
    rows = [
        Row(public_id(query), {names[measure]: value for measure, value in own.items()})
        for query, own in values.items()
    ]
    hints = {
        column: MetricHint("higher", unit_range(rows, column), incidental=measure not in usual)
        if measure in scores
        else MetricHint(incidental=bool(scores))
        for measure, column in names.items()
    }
    how = "counts queries that have no results as 0"
    headlines = [
        Headline(metric=names[m], value=summary[m], how=how)
        for m in usual
        if m in summary and _counts_more(summary[m], m, measured(rows, names[m]))
    ]
    facts = HarnessFacts(
        name=NAME,
        system=public_text(run),
        planned_trials=int(summary.get("num_q", 0)) or None,
        headlines=tuple(headlines),
    )
    left_out = tuple(measure for measure in summary if measure not in names)
    return [sheet_of_rows(source, facts, rows, hints, left_out=left_out)]


def _counts_more(overall: float, measure: str, listed: list[float]) -> bool:
    """Whether `all` counts queries that print no line, as those without results do under `-c`."""
    return not measure.startswith("gm_") and overall < (mean(listed) or 0) - _LAST_DIGIT


def _values(source: Source) -> tuple[dict[str, dict[str, float]], str | None]:
    """Return the values by query and measure, and the run's name."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    run = None
    for number, line in enumerate(source.text.splitlines(), 1):
        if not (fields := line.split()) or fields[0] == "relstring":
            continue
        try:
            measure, query, value = fields
            query = _ALL if query.lower() == _ALL else query
            if measure == "runid":
                run = value
            elif measure in values[query]:
                cause = f"gives {measure} of the query {query} a second time"
                remedy = "Keep each run in a file of its own."
                raise InputError(
                    Problem(cause, source.origin, number), remedy, code="malformed-output"
                )
            else:
                values[query][measure] = float(value)
        except ValueError:
            problem = Problem("is not a measure, a query and a number", source.origin, number)
            raise InputError(
                problem, "Give the file as `trec_eval -q` printed it.", code="malformed-output"
            ) from None
    return values, run


READER = Reader(NAME, _recognises, _read)
