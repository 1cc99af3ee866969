"""Applies the calibration factors that turn each arm's estimated metric into a true value."""

from collections.abc import Mapping
from itertools import combinations

from benchledger.analysis.caveats import public
from benchledger.analysis.conclusions import holds, verdict_of
from benchledger.analysis.drafts import Draft
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core.numbers import plain
from benchledger.core.rule_ids import RuleId


def factors_in_use(rows: RoundRows, questions: list[Question]) -> dict[str, Mapping[str, float]]:
    """Give by metric the factors that replace its estimates, as they change a sign or an order."""
    found: dict[str, Mapping[str, float]] = {}
    for metric, factors in rows.aligned.plan.calibration.items():
        moves, levels = [], []
        for question in (q for q in questions if q.metric == metric and q.is_leading):
            raw, true = (QuestionRows(rows, question, f).measured.estimate for f in (None, factors))
            if raw and true and question.is_level:
                levels.append((question.where, raw.value, true.value))
            elif raw and true:
                moves.append((raw.value, true.value))
        moves += [(a[1] - b[1], a[2] - b[2]) for a, b in combinations(levels, 2) if a[0] == b[0]]
        if any((old > 0, old < 0) != (new > 0, new < 0) for old, new in moves):
            found[metric] = factors
    return found


def note_calibration(draft: Draft) -> None:
    """Show the factors, and the figure that the result would have with or without them."""
    question, rule, metric = draft.question, RuleId.CALIBRATED, draft.question.metric
    factors = draft.aligned.plan.calibration.get(metric, {})
    if lacking := [arm for arm in question.arms if arm not in factors]:
        if draft.metric.estimated:
            text = (
                f"{metric} is an estimate, with no calibration factor for {' or '.join(lacking)}."
            )
            draft.add(public.block(rule, "uncalibrated", text, metric=metric, arms=lacking))
        return
    other = QuestionRows(draft.round_rows, question, None if draft.factors else factors).measured
    draft.add_alternative("raw" if draft.factors else "calibrated", other)
    listed = ", ".join(f"{arm} ×{plain(factor)}" for arm, factor in factors.items())
    if draft.factors:
        text = f"Calibrated ({listed}): the factors change a sign or the arms' order."
        draft.add(public.note(rule, "calibrated", text, factors=factors))
        return
    text = f"An estimate. Calibration factors: {listed}."
    draft.add(public.note(rule, "estimated", text, factors=factors))
    if question.is_level:
        return
    raw, true = (draft.criteria.supported(measure) for measure in (draft.measured, other))
    if verdict_of(raw) != (verdict := verdict_of(true)):
        text = f"Calibrated, the result is {verdict}."
        draft.add(public.warn(rule, "calibration-changes-verdict", text, verdict=verdict))
    elif (expect := draft.numbers.expect) and holds(expect, raw) and not holds(expect, true):
        text = f"Calibrated, the result is not {expect}."
        draft.add(public.warn(rule, "calibration-fails-claim", text, expect=expect))
