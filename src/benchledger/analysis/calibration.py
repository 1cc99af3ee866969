"""Estimated metrics, and the factors that turn each arm's estimate into a true value."""

from collections.abc import Mapping
from itertools import combinations

from benchledger.analysis.conclusions import holds, verdict_of
from benchledger.analysis.drafts import DraftResult
from benchledger.analysis.gaps import alternative
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import QuestionRows, RoundRows
from benchledger.core.notices import caveat
from benchledger.core.numbers import plain
from benchledger.core.result import Result
from benchledger.core.rule_ids import RuleId


def factors_behind(result: Result, round_rows: RoundRows) -> Mapping[str, float] | None:
    """Give the calibration factors that a result's numbers include, if any."""
    is_replaced = any(other.name == "raw" for other in result.alternatives)
    return round_rows.aligned.plan.calibration[result.metric] if is_replaced else None


class Calibration:
    """A round's calibration factors, and where they are used.

    Factors replace a metric's estimates when they change a sign or the order of the arms.
    """

    def __init__(self, round_rows: RoundRows, questions: list[Question]) -> None:
        self._round_rows = round_rows
        self._factors = round_rows.aligned.plan.calibration
        self._replaced = {
            metric for metric in self._factors if self._changes_an_order(metric, questions)
        }

    def factors_in_use(self, metric: str) -> Mapping[str, float] | None:
        return self._factors[metric] if metric in self._replaced else None

    def explain(self, draft: DraftResult) -> None:
        question = draft.question
        factors = self._factors.get(question.metric, {})
        if lacking := [arm for arm in question.arms if arm not in factors]:
            if draft.rows.metric.estimated:
                draft.caveats.append(uncalibrated(question.metric, lacking))
            return
        is_replaced = question.metric in self._replaced
        other = QuestionRows(self._round_rows, question, None if is_replaced else factors).measured
        name = "raw" if is_replaced else "calibrated"
        draft.alternatives += alternative(name, other, question.is_level)
        if is_replaced:
            draft.caveats.append(calibrated(factors))
            return
        draft.caveats.append(estimated(factors))
        if question.is_level:
            return
        raw, true = (draft.criteria.supported(measure) for measure in (draft.measure, other))
        claim = question.claim
        if verdict_of(raw) != verdict_of(true):
            draft.caveats.append(calibration_changes_verdict(verdict_of(true)))
        elif claim and holds(claim.expect, raw) and not holds(claim.expect, true):
            draft.caveats.append(calibration_fails_claim(claim.expect))

    def _changes_an_order(self, metric: str, questions: list[Question]) -> bool:
        def values(question: Question) -> list[float]:
            both = (
                QuestionRows(self._round_rows, question, f) for f in (None, self._factors[metric])
            )
            return [e.measured.estimate.value for e in both if e.measured.estimate]

        headline = (q for q in questions if q.metric == metric and q.is_leading)
        pairs = [(q, found) for q in headline if len(found := values(q)) == 2]
        moves = [found for question, found in pairs if not question.is_level]
        levels = [(question.where, found) for question, found in pairs if question.is_level]
        moves += [
            [a[0] - b[0], a[1] - b[1]]
            for (here, a), (there, b) in combinations(levels, 2)
            if here == there
        ]
        return any((raw > 0, raw < 0) != (true > 0, true < 0) for raw, true in moves)


def _listed(factors: Mapping[str, float]) -> str:
    return ", ".join(f"{arm} ×{plain(factor)}" for arm, factor in factors.items())


@caveat(RuleId.CALIBRATED, "block", public=True)
def uncalibrated(metric: str, arms: list[str]) -> str:
    return f"{metric} is an estimate, with no calibration factor for {' or '.join(arms)}."


@caveat(RuleId.CALIBRATED, public=True)
def calibrated(factors: Mapping[str, float]) -> str:
    return f"Calibrated ({_listed(factors)}): the factors change a sign or the arms' order."


@caveat(RuleId.CALIBRATED, public=True)
def estimated(factors: Mapping[str, float]) -> str:
    return f"An estimate. Calibration factors: {_listed(factors)}."


@caveat(RuleId.CALIBRATED, "warn", public=True)
def calibration_changes_verdict(verdict: str) -> str:
    return f"Calibrated, the result is {verdict}."


@caveat(RuleId.CALIBRATED, "warn", public=True)
def calibration_fails_claim(expect: str) -> str:
    return f"Calibrated, the result is not {expect}."
