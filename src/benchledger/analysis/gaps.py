"""Whether a conclusion survives the trials that have no score."""

from collections.abc import Iterator
from functools import cache

from benchledger.analysis.conclusions import Conclusion, Criteria
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.rows import Fillings, QuestionRows
from benchledger.analysis.scores import Filling
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Alternative, Caveat
from benchledger.core.rule_ids import RuleId


@caveat(RuleId.DENOMINATOR, public=True)
def lost_to_gaps(trials: int, conclusions: list[Conclusion]) -> str:
    return (
        f"{counted(trials, 'trial')} had no score. Scored least favourably, the result is not "
        f"{' or '.join(conclusions)}."
    )


@caveat(RuleId.DENOMINATOR, "warn", public=True)
def depends_on_gaps(trials: int, conclusions: list[Conclusion]) -> str:
    return (
        f"With {counted(trials, 'unscored trial')} scored least favourably, the result would not "
        f"be {' or '.join(conclusions)}."
    )


class Gaps:
    def __init__(self, rows: QuestionRows) -> None:
        self._rows = rows
        self._errors = sum(part.blank_errors for part in rows.parts)
        self._others = sum(part.other_gaps for part in rows.parts)
        self._measure = cache(rows.measure)

    def alternatives(self, *, against_arm: bool) -> Iterator[Alternative]:
        rows = self._rows
        if not self._can_fill():
            return
        ends, is_level = rows.metric.worst_and_best, rows.question.is_level
        if ends and self._errors:
            failed, excluded = Filling(ends[0]), Filling()
            yield from alternative("errors-fail", self._measure((failed, failed)), is_level)
            yield from alternative("errors-exclude", self._measure((excluded, excluded)), is_level)
        if not is_level or (ends and self._left_out):
            filled = self._measure(self._fillings(against_arm=against_arm, errors_too=True))
            yield from alternative("least-favourable", filled, is_level)

    def test(
        self, supported: set[Conclusion], criteria: Criteria
    ) -> tuple[set[Conclusion], list[Caveat]]:
        """Drop the conclusions that depend on left-out trials, and warn of those that errors
        decide.
        """
        if not supported or not self._can_fill():
            return supported, []
        caveats = []
        is_strict = self._rows.metric.worst_and_best or self._rows.has_uneven_skips
        if is_strict and self._left_out:
            standing = self._surviving(supported, criteria, errors_too=False)
            if standing != supported:
                caveats.append(lost_to_gaps(self._left_out, sorted(supported - standing)))
            supported = standing
        if shaky := supported - self._surviving(supported, criteria, errors_too=True):
            caveats.append(depends_on_gaps(self._errors + self._others, sorted(shaky)))
        if self._errors:
            caveats = [each.model_copy(update={"rule": RuleId.ERRORS}) for each in caveats]
        return supported, caveats

    @property
    def _left_out(self) -> int:
        return self._others + (self._errors if self._rows.filling.errors is None else 0)

    def _can_fill(self) -> bool:
        rows = self._rows
        has_gaps = self._errors + self._others > 0
        return has_gaps and rows.measured.estimate is not None and bool(rows.extremes)

    def _surviving(
        self, supported: set[Conclusion], criteria: Criteria, *, errors_too: bool
    ) -> set[Conclusion]:
        def survives(conclusion: Conclusion, against_arm: bool) -> bool:
            filled = self._measure(self._fillings(against_arm=against_arm, errors_too=errors_too))
            return conclusion in criteria.supported(filled)

        return {
            conclusion
            for conclusion in supported
            if survives(conclusion, against_arm=conclusion != "regressed")
            and (conclusion != "equivalent" or survives(conclusion, against_arm=False))
        }

    def _fillings(self, *, against_arm: bool, errors_too: bool) -> Fillings:
        assert self._rows.extremes is not None
        worst, best = self._rows.extremes
        as_declared = None if errors_too else self._rows.filling.errors

        def filling(score: float) -> Filling:
            return Filling(score if as_declared is None else as_declared, score)

        return (filling(best), filling(worst)) if against_arm else (filling(worst), filling(best))


def alternative(name: str, measure: Measure, is_level: bool) -> Iterator[Alternative]:
    if estimate := measure.estimate:
        numbers = [estimate.value, estimate.low, estimate.high]
        value, low, high = numbers if is_level else map(measure.shown, numbers)
        yield Alternative.model_validate({"name": name, "value": value, "low": low, "high": high})
