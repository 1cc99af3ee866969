"""Judge audits: which answers are drawn for labelling, and what their labels say of each result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.conclusions import Criteria, holds
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators import estimator_for
from benchledger.analysis.estimators.averages import Weighting
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.rows import RoundRows
from benchledger.core import numbers
from benchledger.core.hashing import hash_bytes
from benchledger.core.result import ArmAudit, Audit, Caveat, ErrorRate, Result
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import some_of
from benchledger.ledger.records import AddedTag, Labelling
from benchledger.ledger.round import Round
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Metric
from benchledger.stats import audit as stats
from benchledger.stats.estimate import Estimate, Floats, Ints
from benchledger.stats.levels import wilson
from benchledger.stats.weighted import MIN_GROUP_SIZE
from benchledger.trials.columns import ERROR, ITEM, REPEAT, SKIPPED, STATUS

RUN = "__run__"
"""The column of each trial's run, by its position."""
TRIAL = (RUN, ITEM, REPEAT)

_PLACE, _LABEL = "__place__", "__label__"


def lot(seed: str, *of: object) -> int:
    """A random number that anyone can draw again. `seed` is the id of the round that answered."""
    return int(hash_bytes("\n".join(map(str, (seed, *of))).encode())[:15], 16)


def drawn_items(aligned: AlignedRound, seed: str, n: int) -> list[str]:
    """A larger draw begins with every smaller one, so labels are never wasted."""
    items = aligned.ids.filter(~aligned.excused)
    return sorted(items, key=lambda item: lot(seed, item))[:n]


def trials_of(aligned: AlignedRound, arm: str) -> pl.DataFrame:
    """All that the arm attempted, in the order of its runs."""
    tables = [
        run.trials.with_columns(
            pl.lit(run.record.position, pl.Int64).alias(RUN), pl.Series(_PLACE, run.item)
        )
        for run in aligned.runs_of(arm)
    ]
    return pl.concat(tables).filter(pl.col(STATUS) != SKIPPED)


def drawn_trials(aligned: AlignedRound, seed: str, arm: str) -> pl.DataFrame:
    """For every item, the one trial of the arm that stands for it. Scores play no part."""
    trials = trials_of(aligned, arm)
    if trials[ITEM].is_unique().all():
        return trials
    lots = pl.Series([lot(seed, "trial", item) for item in aligned.ids], dtype=pl.Int64)
    turn, turns = pl.int_range(pl.len()).over(ITEM), pl.len().over(ITEM)
    return trials.filter(turn == pl.lit(lots.gather(trials[_PLACE])) % turns)


def auditable_metrics(experiment: Experiment) -> dict[str, Metric]:
    """List the means over items of scores that have a worst and a best value."""
    return {
        name: metric
        for name, metric in experiment.metrics.items()
        if estimator_for(experiment, name).is_item_mean
        if metric.worst_and_best and not metric.calibration
    }


def with_audits(
    round_: Round,
    results: Sequence[Result],
    labellings: Sequence[Labelling],
    added_tags: Sequence[AddedTag] = (),
    *,
    regraded: bool = False,
) -> tuple[Result, ...]:
    """`labellings` are oldest first. `regraded`: the answers were first graded otherwise."""
    rows = counted_rows(round_, added_tags)
    audits = {
        name: _MetricAudit(rows, name, own, regraded)
        for name in auditable_metrics(round_.experiment)
        if (own := [each for each in labellings if each.metric == name])
    }

    def audited(result: Result) -> Result:
        if result.metric not in audits or result.between or result.value is None:
            return result
        own = audits[result.metric]
        scope = rows.scope(own.metric.where | (result.slice or {}))
        if scope.trial_tags or (audit := own.of(result, scope.items)) is None:
            return result
        caveats = (*result.caveats, *_caveats(result, audit))
        return result.model_copy(update={"audit": audit, "caveats": caveats})

    return tuple(map(audited, results))


@dataclass(frozen=True)
class _Scores:
    """Some trials of one arm. NaN is no score, or no label."""

    places: Ints
    judged: Floats
    trusted: Floats
    errored: np.ndarray

    def by_item(self, size: int) -> tuple[Floats, Floats]:
        """Judged and trusted. What an errored trial scores is the plan's rule, not a judgement."""
        judged, trusted = np.full((2, size), np.nan)
        judged[self.places] = self.judged
        trusted[self.places] = np.where(self.errored, self.judged, self.trusted)
        return judged, trusted


class _MetricAudit:
    """One metric's labels, beside what its judge made of the same answers."""

    def __init__(
        self, rows: RoundRows, name: str, labellings: Sequence[Labelling], regraded: bool
    ) -> None:
        self.metric = rows.aligned.experiment.metrics[name]
        self._rows, self._aligned, self._name, self._regraded = rows, rows.aligned, name, regraded
        self._labellings = labellings
        self._sheets = [each for each in labellings if each.drawn]

    def of(self, result: Result, scope: Ints) -> Audit | None:
        in_scope = np.zeros(self._aligned.size, dtype=bool)
        in_scope[scope] = True
        judged, trusted = self._quantity(result)
        counted = in_scope & ~np.isnan(judged)
        finished = (d & counted for d in self._draws if not np.isnan(trusted[d & counted]).any())
        drawn = next(finished, None)
        # Hand-picked labels would skew the rates of a random draw, and so give way to it.
        scores, items = (self._every_label, in_scope) if drawn is None else (self._drawn, drawn)
        arms = {arm: self._errors(scores[arm], items) for arm in result.arms}
        labelled = [scores[arm].places[_compared(scores[arm], items)] for arm in result.arms]
        if not (n_items := np.unique(np.concatenate(labelled)).size):
            return None
        audit = Audit(
            by=tuple(dict.fromkeys(e.by for e in self._labellings if e.drawn or drawn is None)),
            n_items=n_items if drawn is None else int(drawn.sum()),
            arms=arms,
            relabelled=self._relabelled,
            regraded=self._regraded,
            uncorrected=self._obstacle(result, drawn),
        )
        if audit.uncorrected or drawn is None:
            return audit
        sample = trusted[drawn], judged[drawn], judged[counted & ~drawn]
        weights = self._weights(counted, drawn) if result.averaged_over else None
        return audit.model_copy(update=self._correction(result, *sample, weights))

    def _obstacle(self, result: Result, drawn: np.ndarray | None) -> str | None:
        if not self._sheets:
            return "the labels are not known to be a random sample"
        if drawn is None:
            return "the sheet is unfinished"
        if drawn.sum() < stats.MIN_LABELLED:
            return f"it takes {stats.MIN_LABELLED} labelled items"
        if self._aligned.experiment.cluster:
            return "the method is not calibrated for clusters"
        if result.averaged_over:
            names = self._weighting.names
            sizes = np.bincount(self._groups[drawn], minlength=len(names))
            if few := [name for name, n in zip(names, sizes, strict=True) if n < MIN_GROUP_SIZE]:
                return f"it takes {MIN_GROUP_SIZE} labelled items of {some_of(few)}"
        return None

    @cached_property
    def _weighting(self) -> Weighting:
        weighting = self._rows.weighting(self.metric.where)
        assert weighting
        return weighting

    @cached_property
    def _groups(self) -> Ints:
        """Each item's group of the average, for the items of the metric."""
        groups = np.zeros(self._aligned.size, dtype=np.int64)
        groups[self._rows.scope(self.metric.where).items] = self._weighting.group_of
        return groups

    def _weights(self, counted: np.ndarray, drawn: np.ndarray) -> Floats:
        groups = np.append(self._groups[drawn], self._groups[counted & ~drawn])
        weights: Floats = (self._weighting.weights * groups.size / np.bincount(groups))[groups]
        return weights

    def _correction(
        self, result: Result, trusted: Floats, judged: Floats, rest: Floats, weights: Floats | None
    ) -> dict[str, float | None]:
        assert self.metric.range
        span = self.metric.range[1] - self.metric.range[0]
        favour = stats.favour(trusted, judged, span, weights)
        if result.kind == "level":
            field = "level"
            corrected = stats.corrected_level(trusted, judged, rest, self.metric.range, weights)
        else:
            field = "delta"
            corrected = stats.corrected_difference(trusted, judged, rest, span, weights)
        favoured = {"favour": favour.value, "favour_low": favour.low, "favour_high": favour.high}
        return favoured | {field: corrected.value, "low": corrected.low, "high": corrected.high}

    def _quantity(self, result: Result) -> tuple[Floats, Floats]:
        """Each item's judged and trusted value of what the result is about."""
        judged, trusted = self._drawn[result.arm].by_item(self._aligned.size)
        if result.baseline is None:
            return judged, trusted
        base_judged, base_trusted = self._drawn[result.baseline].by_item(self._aligned.size)
        return judged - base_judged, trusted - base_trusted

    def _errors(self, scores: _Scores, items: np.ndarray) -> ArmAudit:
        """A score passes when it lies in the better half of the range."""
        worst, best = self.metric.worst_and_best or (0, 1)
        compared = _compared(scores, items)
        judged, trusted = (
            (values[compared] - worst) / (best - worst) > 1 / 2
            for values in (scores.judged, scores.trusted)
        )
        return ArmAudit(
            labels=int(compared.sum()),
            false_pass=_error_rate(judged[~trusted]),
            false_fail=_error_rate(~judged[trusted]),
        )

    @cached_property
    def _draws(self) -> list[np.ndarray]:
        """Which items each sheet held, the largest sheet first."""
        draws = sorted({each.drawn for each in self._sheets}, key=len, reverse=True)
        return [self._aligned.ids.is_in(list(items)).to_numpy() for items in draws]

    @cached_property
    def _drawn(self) -> dict[str, _Scores]:
        seed, labels = self._labellings[0].answers_of, _latest(self._sheets)
        return {a: self._scores(drawn_trials(self._aligned, seed, a), labels) for a in self._arms}

    @cached_property
    def _every_label(self) -> dict[str, _Scores]:
        labels = _latest(self._labellings)
        return {arm: self._scores(trials_of(self._aligned, arm), labels) for arm in self._arms}

    @cached_property
    def _arms(self) -> list[str]:
        return [arm for arm in self._aligned.experiment.arms if self._aligned.runs_of(arm)]

    @cached_property
    def _relabelled(self) -> int:
        values = _labels(self._sheets or self._labellings).group_by(TRIAL).n_unique()
        return int((values[_LABEL] > 1).sum())

    def _scores(self, trials: pl.DataFrame, labels: pl.DataFrame) -> _Scores:
        rows = trials.join(labels, on=TRIAL, how="left")
        judged, errored = rows[self._name].to_numpy(), (rows[STATUS] == ERROR).to_numpy()
        if (filling := self._rows.estimators[self._name].filling.errors) is not None:
            judged = np.where(errored & np.isnan(judged), filling, judged)
        return _Scores(rows[_PLACE].to_numpy(), judged, rows[_LABEL].to_numpy(), errored)


def _labels(labellings: Sequence[Labelling]) -> pl.DataFrame:
    rows = [(e.run, e.item, e.repeat, e.value) for each in labellings for e in each.labels]
    schema = {RUN: pl.Int64, ITEM: pl.String, REPEAT: pl.Int64, _LABEL: pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _latest(labellings: Sequence[Labelling]) -> pl.DataFrame:
    return _labels(labellings).unique(TRIAL, keep="last")


def _compared(scores: _Scores, items: np.ndarray) -> np.ndarray:
    """The trials of those items that have both a judgement and a label."""
    has_both = ~np.isnan(scores.judged) & ~np.isnan(scores.trusted)
    compared: np.ndarray = has_both & ~scores.errored & items[scores.places]
    return compared


def _error_rate(wrong: np.ndarray) -> ErrorRate:
    if not wrong.size:
        return ErrorRate(wrong=0, of=0)
    rate = wilson(int(wrong.sum()), wrong.size)
    return ErrorRate(
        wrong=int(wrong.sum()), of=wrong.size, rate=rate.value, low=rate.low, high=rate.high
    )


def _caveats(result: Result, audit: Audit) -> Iterator[Caveat]:
    """The corrected interval is wide for want of labels, so alone it overrules nothing."""
    if not audit.moves or result.kind == "level" or result.verdict == "invalid":
        return
    favour = numbers.change(result, audit.favour)
    corrected = numbers.amount(result, audit.value)
    message = (
        f"The judge moves the difference by {favour} "
        f"{numbers.limits(result, audit.favour_low, audit.favour_high)}. Corrected, it is "
        f"{corrected} {numbers.limits(result, audit.low, audit.high)}"
    )
    if lost := _unsupported(result, audit):
        message = f"{message}, which does not support `{lost}`."
        yield Caveat(rule=RuleId.JUDGE, message=message, severity="block")
    else:
        yield Caveat(rule=RuleId.JUDGE, message=f"{message}, which leaves the verdict standing.")


def _unsupported(result: Result, audit: Audit) -> str | None:
    """What was concluded from the judge's scores, and does not follow from the corrected ones."""
    corrected = Measure(estimate=Estimate(audit.delta or 0.0, audit.low, audit.high, "padded-ppi"))
    supported = Criteria(result.better == "higher", result.margin).supported(corrected)
    concluded = result.expect if result.held else result.verdict
    if concluded is None or concluded == "invalid" or holds(concluded, supported):
        return None
    return concluded
