"""Builds one result: its numbers, its conclusions, and whether missing scores could undo them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from benchledger.analysis.caveats import private, public
from benchledger.analysis.conclusions import Conclusion, Criteria, holds, margin_of, verdict_of
from benchledger.analysis.estimators.measure import EXACT, Measure
from benchledger.analysis.questions import Question
from benchledger.analysis.rows import Factors, QuestionRows, RoundRows
from benchledger.analysis.scores import Filling
from benchledger.core import numbers, phrases
from benchledger.core.result import UNKNOWN_MODEL, Alternative, Caveat, PassRate, Result, Threshold
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted
from benchledger.stats.levels import pass_all_k
from benchledger.stats.paired import MIN_CLUSTERS

_LARGEST_K = 10
_DOUBTS = {"least-favourable": "with its unscored trials as failures", "calibrated": "calibrated"}


class Draft(QuestionRows):
    """A result while the checks on the whole round are still adding to it."""

    def __init__(self, rows: RoundRows, question: Question, factors: Factors | None) -> None:
        super().__init__(rows, question, factors)
        self.caveats: list[Caveat] = []
        self.alternatives: list[Alternative] = []
        self.is_invalid = False
        measure = self.measured
        declared = (question.claim and question.claim.margin) or self.metric.margin
        # A contrast of two ratios has no baseline value to turn a margin in a unit into a share.
        is_ratio_of_ratios = measure.in_logs and question.between and question.baseline
        is_usable = not question.is_level and (isinstance(declared, str) or not is_ratio_of_ratios)
        margin = margin_of(declared, measure) if is_usable else None
        self.criteria = Criteria(self.metric.direction, margin, self.chance)
        self.result = bare_result(self, margin)
        """The values and the interval, with no verdict yet. Messages are written in its units."""
        self.supported = self.criteria.supported(measure) if self.has_verdict else set()
        means_matter = self.supported != self.criteria.supported(replace(measure, mean_gap=None))
        self._test_gaps()
        if declared and margin is None and measure.estimate and not question.is_level:
            text = f"The margin of {declared:g} cannot be put as a ratio: write it with `%`."
            self.add(public.warn(RuleId.VERDICT, "margin-needs-percent", text, margin=declared))
        if self.has_verdict and means_matter:
            text = "The typical trial is within the margin, but the arms' means are not."
            self.add(public.note(RuleId.VERDICT, "means-outside-margin", text))
        self.add_alternative("score", Measure(measure.score_interval))

    def add(self, *caveats: Caveat) -> None:
        self.caveats += caveats

    def record(self, **fields: object) -> None:
        """Set fields of the result."""
        self.result = self.result.replace(**fields)

    def add_alternative(self, name: str, measure: Measure) -> None:
        value, low, high = measure.figures(is_level=self.question.is_level)
        if value is not None:
            self.alternatives.append(Alternative(name=name, value=value, low=low, high=high))

    def _test_gaps(self) -> None:
        """Give unscored trials their least favourable scores, and see which conclusions survive."""
        errors = sum(part.blank_errors for part in self.parts)
        gaps = errors + sum(part.other_gaps for part in self.parts)
        if not gaps or self.measured.estimate is None or self.extremes is None:
            return
        (worst, best), policy, filled = self.extremes, self.filling.errors, cache(self.filled)
        left_out, has_range = gaps - (0 if policy is None else errors), self.metric.worst_and_best

        def least_favourable(*, against_arm: bool, errors_as: float | None) -> Measure:
            old, new = (best, worst) if against_arm else (worst, best)
            return filled((Filling.of_all(old, errors_as), Filling.of_all(new, errors_as)))

        def survives(conclusion: Conclusion, errors_as: float | None) -> bool:
            sides = [True, False] if conclusion == "equivalent" else [conclusion != "regressed"]
            measures = (least_favourable(against_arm=side, errors_as=errors_as) for side in sides)
            return all(conclusion in self.criteria.supported(each) for each in measures)

        def lost(errors_as: float | None) -> list[Conclusion]:
            return [each for each in sorted(self.supported) if not survives(each, errors_as)]

        rule = RuleId.ERRORS if errors else RuleId.DENOMINATOR
        if (has_range or self.has_uneven_skips) and left_out and (gone := lost(policy)):
            self.supported.difference_update(gone)
            text = (
                f"{counted(left_out, 'trial')} had no score. Scored least favourably, the result "
                f"is not {' or '.join(gone)}."
            )
            self.add(public.note(rule, "lost-to-gaps", text, trials=left_out, conclusions=gone))
        if shaky := lost(None):
            text = (
                f"With {counted(gaps, 'unscored trial')} scored least favourably, the result would "
                f"not be {' or '.join(shaky)}."
            )
            self.add(public.warn(rule, "depends-on-gaps", text, trials=gaps, conclusions=shaky))
        if has_range and errors:
            self.add_alternative("errors-fail", filled((Filling(worst), Filling(worst))))
            self.add_alternative("errors-exclude", filled((Filling(), Filling())))
        if not self.question.is_level or (has_range and left_out):
            delta, claims_no_loss = self.result.delta, self.result.expect == "no-worse"
            against_arm = claims_no_loss or not delta or self.criteria.is_gain(delta)
            other = least_favourable(against_arm=against_arm, errors_as=None)
            self.add_alternative("least-favourable", other)

    @property
    def few_groups(self) -> str | None:
        """The clusters, such as `these 2 conversations`, if they are too few to generalise from."""
        cluster, n = self.experiment.cluster, self.measured.n_groups
        if cluster is None or n is None or n >= MIN_CLUSTERS:
            return None
        return f"this one {cluster}" if n == 1 else f"these {counted(n, cluster.removesuffix('s'))}"

    def finished(self, fingerprint: str) -> Result:
        measure, thresholds, held = self.measured, tuple(self._thresholds()), None
        is_sound = measure.estimate is not None and not self.is_invalid
        verdict = verdict_of(self.supported) if self.has_verdict else None
        if self.question.claim:
            held = is_sound and holds(self.question.claim.expect, self.supported)
        elif binding := [line for line in thresholds if line.applicable and not line.target]:
            held = is_sound and all(line.held for line in binding)
        is_short = verdict == "inconclusive" and (measure.items_needed or 0) > measure.n_items
        return self.result.replace(
            verdict="invalid" if self.is_invalid else verdict,
            held=held,
            caveats=tuple(dict.fromkeys(self.caveats)),
            fingerprint=fingerprint,
            uncorrected=self.result.uncorrected and not self.is_invalid,
            items_needed=measure.items_needed if is_short else None,
            alternatives=tuple(self.alternatives),
            thresholds=thresholds,
            qualifier=" ".join(self._limits_found()) or None,
        )

    def _thresholds(self) -> Iterator[Threshold]:
        """Test each line of the contract, and add a caveat for each that is missed or in doubt."""
        value, applicable = self.result.arm_value, self.scopes[0].items.size > 0
        for line in self.question.contract:
            held = (value is not None and line.admits(value)) if applicable else None
            limits = line.model_dump(include={"min", "max", "target"})
            yield (threshold := Threshold(**limits, applicable=applicable, held=held))
            result = self.result.replace(thresholds=(threshold,))  # Rounding must not hide a miss.
            stated = f"{phrases.subject(result)} is {numbers.value(result)}"
            wanted = numbers.threshold(result, threshold)
            # The sentence names the result's slice, whose tag values may be private.
            maker, rule = private if result.slice else public, RuleId.CONTRACT
            fields = {"line": threshold, "slice": result.slice}
            if held is False and line.target:
                text = f"{stated}, short of its target of {wanted}."
                self.add(maker.note(rule, "target-missed", text, **fields))
            elif held is False:
                text = f"{stated}, and must be {wanted}."
                self.add(maker.block(rule, "contract-missed", text, **fields))
            for other in self.alternatives if held and not line.target else ():
                if other.name in _DOUBTS and not line.admits(other.value):
                    doubt = f"but {numbers.level(result, other.value)} {_DOUBTS[other.name]}"
                    text = f"{stated}, {doubt}. It must be {wanted}."
                    self.add(maker.warn(rule, "contract-in-doubt", text, **fields))

    def _limits_found(self) -> Iterator[str]:
        if (stop := self.aligned.round.stop) and stop.reason != "end":
            bias = "; early wins overstate, as do early losses" if stop.reason == "settled" else ""
            attempted, planned = self.aligned.stopped_after
            yield f"Stopped early, after {attempted:,} of {planned:,} items{bias}."
        if self.few_groups:
            yield f"Only on {self.few_groups}."
        skips = ", ".join(
            f"{arm} skipped {counts.skipped:,} of {counted(counts.planned, 'trial')}"
            for arm, counts in self.counts.items()
            if counts.skipped
        )
        if skips and (self.has_uneven_skips or self.aligned.is_much_skipped):
            yield f"Not on all items: {skips}."  # An arm may skip what it would fail.
        if not self.estimator.is_paired:
            yield "Only on this workload."
        if self.question.standing == "post-hoc":
            yield "The slice was chosen post hoc."
        if any(self.tags.is_outcome(tag) for where in self.wheres for tag in where):
            yield "Split by an outcome, so not causal."


def bare_result(rows: QuestionRows, margin: float | None = None) -> Result:
    """Build a result that has its numbers, but no verdict, caveats or fingerprint."""
    question, measure, metric, aligned = rows.question, rows.measured, rows.metric, rows.aligned
    estimate, tested = measure.estimate, measure.above(rows.chance).estimate
    records = [run.record for arm in question.arms for run in aligned.round.runs_of(arm)]
    models = [record.model for record in records] or [rows.experiment.model_of(question.arm)]
    answering = [name for record in records for name in record.resolved_models]
    value, low, high = measure.figures(is_level=question.is_level)
    if estimate and estimate.method == EXACT:
        low = high = None
    reruns = tuple(arm for arm in question.arms if len(aligned.runs_of(arm)) > 1) or question.arms
    is_whole_level, weighting = question.is_level and question.is_leading, rows.weighting
    has_confusion, is_geometric = is_whole_level and estimate, rows.estimator.scores_are_logs
    scores = rows.scores(question.arm)
    return Result(
        id=question.name or question.plain_id,
        kind="level" if question.is_level else "difference",
        metric=question.metric,
        arm=question.arm,
        baseline=question.baseline,
        slice=question.where or None,
        between=question.between,
        n_items=measure.n_items,
        n_trials=measure.n_trials,
        n_total=aligned.plan.dataset and aligned.plan.dataset.total_items,
        baseline_value=measure.baseline_value,
        arm_value=measure.arm_value,
        scale="relative" if measure.in_logs else "absolute",
        unit=metric.unit,
        delta=None if question.is_level else value,
        low=low,
        high=high,
        p=tested.p if tested and rows.has_verdict else None,
        method=estimate and estimate.method,
        noise_floor=measure.shown(measure.noise.floor),
        noise_floor_basis=measure.noise.basis,
        fingerprint="",
        model=UNKNOWN_MODEL if UNKNOWN_MODEL in models else _joined(models) or UNKNOWN_MODEL,
        answered_by=_joined(answering) if set(answering) - set(models) else None,
        judge=_joined(record.judge or record.harness.judge for record in records),
        standing=question.standing,
        expect=question.claim and question.claim.expect,
        margin=margin,
        better=metric.direction,
        direction_assumed=metric.assumed and metric.direction == "higher",
        range=metric.range,
        summary="geometric mean" if question.between and is_geometric else metric.statistic,
        counts=rows.counts,
        replicated=() if measure.noise.floor is None else reruns,
        run_variance=None if measure.noise.floor is None else measure.noise.run_variance,
        resolvable=measure.shown(measure.resolvable),
        flips=measure.flips,
        formula=metric.formula,
        chance=rows.chance,
        confusion=rows.estimator.confusion(scores, rows.inputs) if has_confusion else (),
        pass_rates=tuple(_pass_rates(rows)) if is_whole_level else (),
        averaged_over=weighting and weighting.tag,
        weights=dict(zip(weighting.names, weighting.weights, strict=True)) if weighting else {},
    )


def _pass_rates(rows: QuestionRows) -> Iterator[PassRate]:
    """Give pass@k and pass^k, if the metric is pass or fail and every item has repeats."""
    arm, aligned, is_share = rows.question.arm, rows.aligned, rows.metric.worst_and_best == (0, 1)
    if not (is_share and rows.estimator.is_item_mean) or rows.weighting:
        return
    # The baseline's second run is a control, not a second attempt that the other arms had.
    has_repeats = any((run.rows_per_item > 1).any() for run in aligned.runs_of(arm))
    if not (has_repeats or all(len(aligned.runs_of(name)) > 1 for name in rows.experiment.arms)):
        return
    scores = rows.scores(arm)
    passes, attempts = (n[scores.is_scored] for n in scores.pooled.passes_and_attempts(scores.size))
    if attempts.size and attempts.min() > 1 and np.isin(scores.pooled.values, (0, 1)).all():
        for k in range(1, min(int(attempts.min()), _LARGEST_K) + 1):
            none, every = (pass_all_k(n, attempts, k) for n in (attempts - passes, passes))
            yield PassRate(k=k, any=1 - none, all=every)


def _joined(names: Iterable[str | None]) -> str | None:
    return ", ".join(dict.fromkeys(name for name in names if name)) or None
