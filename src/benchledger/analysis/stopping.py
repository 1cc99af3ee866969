"""`stop: early`: a round in fifths, and whether its main claim is settled after each."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from benchledger.analysis.analyse import analyse
from benchledger.analysis.calibration import Calibration
from benchledger.analysis.conclusions import CHANGES
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.questions import questions
from benchledger.analysis.rows import QuestionRows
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
    if (p := _p_of(so_far, name)) is None:
        return None
    if is_futile(p, check):
        return stop.model_copy(update={"reason": "futile"})
    # The verdict's other tests, of noise, drift and gaps, need the whole analysis.
    is_settled = p < ALPHA and find_result(analyse(so_far).results, name).verdict in CHANGES
    return stop if is_settled else None


def _p_of(round_: Round, claim: str) -> float | None:
    round_rows = counted_rows(round_)
    asked = questions(round_rows.aligned, round_rows.tags)
    question = next(each for each in asked if each.name == claim)
    factors = Calibration(round_rows, asked).factors_in_use(question.metric)
    estimate = QuestionRows(round_rows, question, factors).measured.estimate
    return estimate.p if estimate else None


def stopped(round_: Round, stop: Stop) -> Round:
    runs = (Run(run.record.model_copy(update={"stop": stop}), run.trials) for run in round_.runs)
    return replace(round_, runs=tuple(runs))
