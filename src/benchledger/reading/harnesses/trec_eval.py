"""Reads the output of `trec_eval -q`: a measure, a query and a value on each line."""

import re
from collections import defaultdict
from dataclasses import replace

from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import malformed
from benchledger.trials.conditions import without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "trec_eval"
_START = re.compile(
    r"\s*(?:runid|num_\w+|(?:gm_)?(?:map|bpref)\w*|Rprec\w*|recip_rank|iprec_at_recall_[\d.]+|infAP"
    r"|(?:P|recall|success|relative_P)_?\d+|R?ndcg\w*|set_\w+|11pt_avg|utility|(?:bin)?G"
    r"|rbp(?:_resid)?(?:_p=[\d.]+)?)"
    r"[ \t]+\S+[ \t]+(?:-?(?:[\d.]+(?:[eE][+-]?\d+)?|nan)\s|(?<=all\s)\S+\s)"
)
_HIGHER_IS_BETTER = re.compile(
    r"(?:(?:gm_)?(?:map|bpref)|map_cut|Rprec(?:_mult)?|recip_rank|iprec_at_recall|infAP|P|recall"
    r"|success|relative_P|R?ndcg(?:_cut|_rel|_p)?|set_(?:P|relative_P|recall|map|F)|11pt_avg"
    r"|utility|(?:bin)?G|yaap|rbp|prefs_(?:simp|pair|avgjg)(?:_Rnonrel)?(?:_ret|_imp)?)"
    r"(?:_avgjg)?(?:_?[-\d.,=]+|_p=[\d.]+)?"
)
"""The measures of effectiveness. The others count documents, or say how much is unjudged."""
_USUAL = ("map", "ndcg", "ndcg_cut_10", "recip_rank", "P_10")
_LAST_DIGIT = 1e-4


def recognises(source: Source) -> bool:
    return _START.match(f"{source.head}\n") is not None


def read(source: Source, own_arms: bool) -> list[Sheet]:
    run = Run(source=source, name=NAME)
    values = _values(source, run)
    summary = values.pop("all", {})
    if not values:
        raise _rows.only_aggregates(source, "Print each query's measures with `trec_eval -q`.")
    measures = list(dict.fromkeys(measure for own in values.values() for measure in own))
    scores = list(filter(_HIGHER_IS_BETTER.fullmatch, measures))
    # By default trec_eval prints some thirty measures, too many to compare at once.
    usual = (len(scores) > len(_USUAL) and [m for m in _USUAL if m in scores]) or scores
    names = _names.column_names([*usual, *measures])
    rows = [Row(query, {names[m]: own[m] for m in own}) for query, own in values.items()]
    hints = {}
    for measure, column in names.items():
        hint = _rows.SHARE if measure in scores else MetricHint()
        hints[column] = replace(hint, incidental=bool(usual) and measure not in usual)
        # Under `-c`, the row `all` also counts the queries that print no line.
        listed = (_rows.mean(_rows.measured(rows, column)) or 0) - _LAST_DIGIT
        is_mean = measure in usual and not measure.startswith("gm_")
        if is_mean and summary.get(measure, listed) < listed:
            run.headline(column, summary[measure], "counts queries that have no results as 0")
    run.planned_trials = int(summary.get("num_q", 0)) or None
    return [run.scored_sheet(rows, hints, left_out=tuple(without(summary, *names)))]


def _values(source: Source, run: Run) -> dict[str, dict[str, float]]:
    """Return the values by query and measure, and record the `runid` as the run's system."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    for number, line in enumerate(source.text.splitlines(), 1):
        if not (fields := line.split()) or fields[0] == "relstring":
            continue
        try:
            measure, query, value = fields
            query = "all" if query.lower() == "all" else query
            if measure == "runid":
                run.system = _names.public_text(value)
            elif measure in values[query]:
                cause = f"gives {measure} of the query {query} a second time"
                raise malformed(cause, source.origin, number)
            else:
                values[query][measure] = float(value)
        except ValueError:
            cause = "is not a measure, a query and a number"
            raise malformed(cause, source.origin, number) from None
    return values
