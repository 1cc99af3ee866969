"""Decides for `stop: early`, after each fifth of the items, whether the claim is settled."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from benchledger.analysis.analyse import analyse
from benchledger.analysis.conclusions import CHANGES
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.questions import questions
from benchledger.analysis.rows import QuestionRows, factors_in_use
from benchledger.core.result import find_result
from benchledger.ledger.records import Stop
from benchledger.ledger.round import Round, Run
from benchledger.plans.schedule import shuffled
from benchledger.stats import ALPHA
from benchledger.stats.sequential import CHECKS, is_futile
from benchledger.trials.columns import ITEM


def fifths_of(items: Sequence[str]) -> list[list[str]]:
    """Split the items into the five parts that are attempted between the checks."""
    order = shuffled(items)
    ends = [math.ceil(len(order) * check / CHECKS) for check in range(CHECKS + 1)]
    return [order[start:end] for start, end in pairwise(ends)]


def stop_after(round_: Round, check: int) -> Stop | None:
    """Decide whether to stop after the first `check` fifths of the items. None means go on."""
    last_item = fifths_of(round_.items[ITEM].to_list())[check - 1][-1]
    if check == CHECKS:
        return Stop(check=check, last_item=last_item, reason="end")
    stop = Stop(check=check, last_item=last_item, reason="settled")
    so_far, name = stopped(round_, stop), round_.experiment.primary_claims[0]
    asked = questions(rows := counted_rows(so_far))
    question = next(each for each in asked if each.name == name)
    factors = factors_in_use(rows, asked).get(question.metric)
    estimate = QuestionRows(rows, question, factors).measured.estimate
    if estimate is None or (p := estimate.p) is None:
        return None
    if is_futile(p, check):
        return stop.replace(reason="futile")
    # The verdict's other tests, of noise, drift and gaps, need the whole analysis.
    is_settled = p < ALPHA and find_result(analyse(so_far).results, name).verdict in CHANGES
    return stop if is_settled else None


def stopped(round_: Round, stop: Stop) -> Round:
    runs = (Run(run.record.replace(stop=stop), run.trials) for run in round_.runs)
    return replace(round_, runs=tuple(runs))
