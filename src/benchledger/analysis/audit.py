"""Audits a judge: draws answers for labelling, and compares their labels with each result."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count

import numpy as np
import polars as pl

from benchledger.analysis.aligned import AlignedRound, Flags
from benchledger.analysis.errata import counted_rows
from benchledger.analysis.estimators import estimator_for
from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.rows import RoundRows
from benchledger.core.hashing import hash_bytes
from benchledger.core.result import ArmAudit, Audit, ErrorRate, Result
from benchledger.ledger.records import AddedTag, Labelling
from benchledger.ledger.round import Round
from benchledger.spec.experiment import DATASET_TAG, Experiment
from benchledger.spec.metric import Metric
from benchledger.stats import audit as stats
from benchledger.stats.estimate import Estimate, Floats, minus
from benchledger.stats.levels import wilson
from benchledger.stats.sequential import widened
from benchledger.stats.weighted import MIN_GROUP_SIZE
from benchledger.trials.columns import ERROR, ITEM, REPEAT, SKIPPED, STATUS

RUN = "__run__"
"""The column of each trial's run, by its position."""
TRIAL = (RUN, ITEM, REPEAT)

_PLACE, _SITTING, _LABEL = "__place__", "__sitting__", "__label__"


def lot(seed: str, *of: object) -> int:
    """Draw a reproducible random number. `seed` is the id of the round that gave the answers."""
    return int(hash_bytes("\n".join(map(str, (seed, *of))).encode())[:15], 16)


def drawn_items(aligned: AlignedRound, seed: str, n: int) -> list[str]:
    """Draw items at random. A suite's datasets take turns, so that each gives about as many.

    A larger draw begins with every smaller one, so labels are never wasted.
    """
    items = sorted(aligned.ids.filter(~aligned.excused), key=lambda item: lot(seed, item))
    if aligned.experiment.is_suite:
        dataset_of = dict(aligned.round.items.select(ITEM, DATASET_TAG).iter_rows())
        counters: dict[str, Iterator[int]] = defaultdict(count)
        turns = {item: next(counters[dataset_of[item]]) for item in items}
        items.sort(key=turns.__getitem__)
    return items[:n]


def trials_of(aligned: AlignedRound, arm: str) -> pl.DataFrame:
    """List the trials that the arm attempted, in the order of its runs."""
    tables = [
        run.trials.with_columns(
            pl.lit(run.record.position, pl.Int64).alias(RUN),
            pl.lit(run.source, pl.Int64).alias(_SITTING),
            pl.Series(_PLACE, run.item),
        )
        for run in aligned.runs_of(arm)
    ]
    return pl.concat(tables).filter(pl.col(STATUS) != SKIPPED)


def drawn_trials(aligned: AlignedRound, seed: str, arm: str) -> pl.DataFrame:
    """Draw one of the arm's trials for each item and sitting, without looking at the scores."""
    return _one_each(aligned, trials_of(aligned, arm), seed, "trial", (ITEM, _SITTING))


def _one_each(
    aligned: AlignedRound, trials: pl.DataFrame, seed: str, purpose: str, keys: Sequence[str]
) -> pl.DataFrame:
    """Draw one trial from each group that shares `keys`. Each `purpose` has lots of its own."""
    if trials[ITEM].is_unique().all():
        return trials
    lots = pl.Series([lot(seed, purpose, item) for item in aligned.ids], dtype=pl.Int64)
    turn, turns = pl.int_range(pl.len()).over(keys), pl.len().over(keys)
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
    """Add an `audit` to each result that has labels. `labellings` are oldest first."""
    rows = counted_rows(round_, added_tags)
    audits = {
        name: _MetricAudit(rows, name, own, regraded)
        for name in auditable_metrics(round_.experiment)
        if (own := [each for each in labellings if each.metric == name])
    }
    return tuple(audits[r.metric].added_to(r) if r.metric in audits else r for r in results)


class _Scores:
    """The judge's scores and the labels of some trials of one arm. NaN stands for none."""

    def __init__(self, trials: pl.DataFrame, labels: pl.DataFrame, estimator: Estimator) -> None:
        rows = trials.join(labels.unique(TRIAL, keep="last"), on=TRIAL, how="left")
        self.places, self.errored = rows[_PLACE].to_numpy(), (rows[STATUS] == ERROR).to_numpy()
        self.judged, self.trusted = rows[estimator.name].to_numpy(), rows[_LABEL].to_numpy()
        if (filling := estimator.filling.errors) is not None:
            self.judged = np.where(self.errored & np.isnan(self.judged), filling, self.judged)

    def by_item(self, size: int) -> tuple[Floats, Floats]:
        """Give each item's judged and trusted score. For an errored trial, both are the plan's."""
        judged, trusted = np.full((2, size), np.nan)
        judged[self.places] = self.judged
        trusted[self.places] = np.where(self.errored, self.judged, self.trusted)
        return judged, trusted

    def compared(self, items: Flags) -> Flags:
        """Flag the trials of those items that have both a judgement and a label."""
        has_both = ~np.isnan(self.judged + self.trusted)
        return np.asarray(has_both & ~self.errored & items[self.places])

    def gaps(self, size: int) -> Floats:
        """Return each item's mean of judged minus trusted, over its labelled trials."""
        known = self.compared(np.ones(size, dtype=bool))
        sums = np.bincount(self.places[known], (self.judged - self.trusted)[known], size)
        counts = np.bincount(self.places[known], minlength=size)
        return np.where(counts > 0, sums / counts.clip(min=1), np.nan)


class _MetricAudit:
    """Compares one metric's labels with the judge's scores of the same answers."""

    def __init__(
        self, rows: RoundRows, name: str, labellings: Sequence[Labelling], regraded: bool
    ) -> None:
        self._metric = rows.experiment.metrics[name]
        self._rows, self._regraded = rows, regraded
        self._labellings, self._sheets = labellings, [each for each in labellings if each.drawn]
        self._range = self._metric.range or (0, 1)
        self._span = self._range[1] - self._range[0]
        self._datasets = rows.tags.codes(DATASET_TAG) if rows.experiment.is_suite else None
        self._groups = np.zeros(rows.size, dtype=np.int64)
        """Each item's group of the average."""
        if weighting := rows.weightings.get(name):
            self._groups[rows.tags.scope(self._metric.where).items] = weighting.group_of
        draws = sorted({each.drawn for each in self._sheets}, key=len, reverse=True)
        self._draws = [rows.ids.is_in(list(items)).to_numpy() for items in draws]
        """Which items each sheet held, the largest sheet first."""
        arms = [arm for arm in rows.experiment.arms if rows.runs_of(arm)]
        seed, estimator = labellings[0].answers_of, rows.estimators[name]
        on_sheets, every = _labels(self._sheets), _labels(labellings)

        @cache
        def drawn_in(arm: str, sittings: frozenset[int] | None) -> _Scores:
            trials = drawn_trials(rows, seed, arm)
            if sittings is not None:
                trials = trials.filter(pl.col(_SITTING).is_in(list(sittings)))
            return _Scores(_one_each(rows, trials, seed, "sitting", [ITEM]), on_sheets, estimator)

        self._drawn_in = drawn_in
        self._every_label = {arm: _Scores(trials_of(rows, arm), every, estimator) for arm in arms}
        values = (on_sheets if self._sheets else every).group_by(TRIAL).n_unique()
        self._relabelled = int((values[_LABEL] > 1).sum())

    def added_to(self, result: Result) -> Result:
        scope = self._rows.tags.scope(self._metric.where | (result.slice or {}))
        if result.between or result.value is None or scope.trial_tags:
            return result
        in_scope = np.zeros(self._rows.size, dtype=bool)
        in_scope[scope.items] = True
        judged, trusted = self._quantity(result)
        counted = in_scope & ~np.isnan(judged)
        finished = (d & counted for d in self._draws if not np.isnan(trusted[d & counted]).any())
        drawn = next(finished, None)
        # Use only the random draw if it is finished, since chosen labels would skew its rates.
        scores = self._every_label if drawn is None else self._drawn(result)
        items = in_scope if drawn is None else drawn
        arms = {arm: self._errors(scores[arm], items) for arm in result.arms}
        labelled = [scores[arm].places[scores[arm].compared(items)] for arm in result.arms]
        if not (n_items := np.unique(np.concatenate(labelled)).size):
            return result
        audit = Audit(
            by=tuple(dict.fromkeys(e.by for e in self._labellings if e.drawn or drawn is None)),
            n_items=n_items if drawn is None else int(drawn.sum()),
            arms=arms,
            relabelled=self._relabelled,
            regraded=self._regraded,
            uncorrected=self._obstacle(result, counted, drawn),
        )
        favour = None
        if drawn is not None:
            favour = self._favour(result, judged - trusted, drawn, counted)
            if not audit.uncorrected:
                audit = audit.replace(**self._correction(result, counted, drawn))
        # Labels outside a finished sheet count too, unless the sheet contradicts their estimate.
        other = self._favour_in_every_label(result, counted)
        is_new = other and favour and other.excludes_zero and favour.covers(other.value)
        if favour is None or (is_new and not favour.excludes_zero):
            favour = other
        if favour:
            limits = {"favour_low": favour.low, "favour_high": favour.high}
            audit = audit.replace(favour=favour.value, **limits)
        return result.replace(audit=audit)

    def _drawn(self, result: Result) -> dict[str, _Scores]:
        """Give each arm's drawn trials, one for each item, from the sittings of the result."""
        sittings = self._rows.plan.shared_sittings(*result.arms)
        return {arm: self._drawn_in(arm, sittings) for arm in result.arms}

    def _favour_in_every_label(self, result: Result, counted: Flags) -> Estimate | None:
        """Estimate the judge's bias from all labels, even those not drawn at random."""

        def favour(gaps: Floats) -> Estimate | None:
            return self._favour(result, gaps, counted & ~np.isnan(gaps), counted)

        *baseline, arm = (self._every_label[name].gaps(counted.size) for name in result.arms)
        if not baseline:
            return favour(arm)
        paired = favour(arm - baseline[0])
        is_all_paired = np.array_equal(np.isnan(arm), np.isnan(baseline[0]))
        if is_all_paired or (paired and paired.excludes_zero):
            return paired
        unlabelled = Estimate(0.0, 0.0, 0.0, "none")
        apart = minus(favour(arm) or unlabelled, favour(baseline[0]) or unlabelled)
        return apart if apart.excludes_zero else paired

    def _favour(
        self, result: Result, gaps: Floats, labelled: Flags, counted: Flags
    ) -> Estimate | None:
        if labelled.sum() < 2:
            return None
        weights = None
        if not self._short_groups(result, counted, labelled):
            weights, shares = self._weights(result, counted, labelled)
            if weights is not None and shares is not None:
                weights = stats.sample_weights(weights, shares)
        clusters = None if self._rows.groups is None else self._rows.groups[labelled]
        return stats.favour(gaps[labelled], self._span, weights, clusters)

    def _obstacle(self, result: Result, counted: Flags, drawn: Flags | None) -> str | None:
        """Say why the labels cannot correct the result, if they cannot."""
        if not self._sheets:
            return "the labels are not known to be a random sample"
        if drawn is None:
            return "the sheet is unfinished"
        if drawn.sum() < stats.MIN_LABELLED:
            return f"it takes {stats.MIN_LABELLED} labelled items"
        if self._rows.experiment.cluster:
            return "the method is not calibrated for clusters"
        if short := self._short_groups(result, counted, drawn):
            lack = f"{short:,} {'has' if short == 1 else 'have'} fewer"
            return f"it takes {MIN_GROUP_SIZE} labelled items in each group, and {lack}"
        return None

    def _short_groups(self, result: Result, counted: Flags, labelled: Flags) -> int:
        """Count the groups of an average, or the datasets of a suite, with too few labels."""
        short = 0
        for groups in (self._groups if result.averaged_over else None, self._datasets):
            if groups is not None:
                sizes = np.bincount(groups[counted])
                labels = np.bincount(groups[labelled], minlength=sizes.size)
                short = max(short, int((labels < sizes.clip(max=MIN_GROUP_SIZE)).sum()))
        return short

    def _weights(
        self, result: Result, counted: Flags, labelled: Flags
    ) -> tuple[Floats | None, Floats | None]:
        """Return the `weights` and `shares` of `stats.corrected`."""
        weights = shares = None
        if result.averaged_over:
            groups = np.append(self._groups[labelled], self._groups[counted & ~labelled])
            of_groups = self._rows.weightings[result.metric].weights
            sizes = np.bincount(groups, minlength=len(of_groups)).clip(min=1)
            weights = (of_groups * groups.size / sizes)[groups]
        if self._datasets is not None:
            own = self._datasets[labelled]
            shares = np.bincount(own)[own] / np.bincount(self._datasets[counted])[own]
            weights = np.ones(int(counted.sum())) if weights is None else weights
        return weights, shares

    def _correction(self, result: Result, counted: Flags, drawn: Flags) -> dict[str, float | None]:
        judged, trusted = self._quantity(result)
        sample = trusted[drawn], judged[drawn], judged[counted & ~drawn]
        weighting = self._weights(result, counted, drawn)
        if result.kind == "level":
            field, found = "level", stats.corrected(*sample, self._range, *weighting)
        else:
            field, found = "delta", stats.corrected_difference(*sample, self._span, *weighting)
        if stop := self._rows.round.stop:
            found = widened(found, stop.check)
        return {field: found.value, "low": found.low, "high": found.high}

    def _quantity(self, result: Result) -> tuple[Floats, Floats]:
        """Give each item's judged and trusted score, or difference in score, for this result."""
        drawn = self._drawn(result)
        judged, trusted = drawn[result.arm].by_item(self._rows.size)
        if result.baseline is None:
            return judged, trusted
        base_judged, base_trusted = drawn[result.baseline].by_item(self._rows.size)
        return judged - base_judged, trusted - base_trusted

    def _errors(self, scores: _Scores, items: Flags) -> ArmAudit:
        """Count the judge's errors. A score is a pass if it is in the better half of the range."""
        worst, best = self._metric.worst_and_best or (0, 1)
        compared = scores.compared(items)
        judged, trusted = (
            (values[compared] - worst) / (best - worst) > 1 / 2
            for values in (scores.judged, scores.trusted)
        )
        return ArmAudit(
            labels=int(compared.sum()),
            false_pass=_error_rate(judged[~trusted]),
            false_fail=_error_rate(~judged[trusted]),
        )


def _labels(labellings: Sequence[Labelling]) -> pl.DataFrame:
    rows = [(e.run, e.item, e.repeat, e.value) for each in labellings for e in each.labels]
    schema = {RUN: pl.Int64, ITEM: pl.String, REPEAT: pl.Int64, _LABEL: pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def _error_rate(wrong: Flags) -> ErrorRate:
    if not wrong.size:
        return ErrorRate(wrong=0, of=0)
    rate = wilson(n := int(wrong.sum()), wrong.size)
    return ErrorRate(wrong=n, of=wrong.size, rate=rate.value, low=rate.low, high=rate.high)
