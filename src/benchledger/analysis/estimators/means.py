"""Estimates means over items, paired between arms: plain, weighted by group, and of pass@k."""

from dataclasses import dataclass, replace

import numpy as np

from benchledger.analysis.aligned import Flags, Scope, Tags
from benchledger.analysis.caveats import private, public
from benchledger.analysis.estimators import sizing
from benchledger.analysis.estimators.base import Estimator, flips, scored_by
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sizing import Option
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores, Inputs, Trials
from benchledger.core.notices import some
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted, natural_order
from benchledger.spec.experiment import Average
from benchledger.stats.estimate import Bounds, Estimate, Floats, Ints, Z
from benchledger.stats.levels import bounded_level, pass_chance_variances, pass_chances, t_level
from benchledger.stats.noise import Noise, noise_from_repeats
from benchledger.stats.paired import clustered, score_difference, t_difference
from benchledger.stats.power import POWER_FACTOR
from benchledger.stats.sample import differences, mean, ordered
from benchledger.stats.weighted import MIN_GROUP_SIZE, weighted_mean


class Mean(Estimator):
    is_item_mean = True

    def level(self, arm: ArmScores) -> Measure:
        if not (kept := arm.is_scored).any():
            return Measure()
        scores, bounds = arm.items[kept], self.bounds
        estimate = bounded_level(scores, *bounds) if bounds else t_level(scores)
        estimate = clustered(estimate, scores, self._groups_of(kept), bounds)
        return self._counted(Measure(estimate, self.noise_of(kept, arm), estimate.value), kept)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        if not (kept := scored_by(base, arm)).any():
            old, new = (_mean(each, each.is_scored) for each in (base, arm))
            return Measure(baseline_value=old, arm_value=new)
        d, span = differences(base.items[kept], arm.items[kept]), self._score_span
        if noise:
            return Measure(self._interval(d, kept, noise, span), noise)
        noise = self.noise_of(kept, base, arm)
        measure = Measure(
            self._interval(d, kept, noise, span),
            noise,
            baseline_value=_mean(base, kept),
            arm_value=_mean(arm, kept),
            flips=flips(d, self.metric.direction),
            score_interval=None if span == self.span else self._interval(d, kept, noise, self.span),
        )
        return sizing.with_power(self._counted(measure, kept), d, span)

    def sql(self, query: Query) -> str:
        return query.weighted_mean() if query.result.averaged_over else self.contrast_sql(query)

    def sample_sizes(self, arms: list[ArmScores], measure: Measure, size: float) -> list[Option]:
        return sizing.from_items(arms, measure, size, self._score_span, self.bounds)

    @property
    def _score_span(self) -> float | None:
        """The span that the score interval allows for. None where the t interval is used."""
        return self.span if self.metric.interval == "score" else None

    def _interval(self, d: Floats, kept: Flags, noise: Noise, span: float | None) -> Estimate:
        extra = noise.run_variance
        found = score_difference(d, span, extra) if span else t_difference(d, extra)
        return clustered(found, d, self._groups_of(kept), self.bounds_of_change, extra)


def _mean(arm: ArmScores, kept: Flags) -> float | None:
    return mean(ordered(arm.items[kept])) if kept.any() else None


@dataclass(frozen=True)
class Weighting:
    """The groups of an `average`, for the items in a result's scope."""

    tag: str
    names: tuple[str, ...]
    weights: Floats
    """They sum to 1."""
    group_of: Ints
    """Each item's place in `names`."""
    problem: Caveat | None = None
    """Why the items cannot be put into these groups."""


def weighting_of(average: Average, tags: Tags, scope: Scope) -> Weighting:
    """Put the items into the groups that have weights, or without weights into all groups."""
    tag = average.over
    names = tuple(average.weights or tags.values(tag))
    weights = np.array([average.weights.get(name, 1.0) for name in names])
    group_of, problem = np.zeros(scope.items.size, np.int64), None
    if tag not in tags.fixed:
        text = f"There is no average over {tag}: an item's trials differ in their {tag}."
        problem = public.block(RuleId.UNMEASURED, "average-tag-varies", text, tag=tag)
    elif n := (values := tags.fixed[tag].gather(scope.items)).null_count():
        text = f"There is no average over {tag}: no {tag} is known for {counted(n, 'item')}."
        problem = public.block(RuleId.UNMEASURED, "average-tag-missing", text, tag=tag, items=n)
    elif unweighted := sorted(set(values.unique()) - set(names), key=natural_order):
        text = f"There is no average over {tag}: `weights` lacks {some(unweighted)}."
        fields = {"tag": tag, "groups": some(unweighted)}
        problem = private.block(RuleId.UNMEASURED, "average-weight-missing", text, **fields)
    else:
        places = {name: place for place, name in enumerate(names)}
        group_of[:] = [places[value] for value in values]
    return Weighting(tag, names, weights / weights.sum(), group_of, problem)


@dataclass(frozen=True, kw_only=True)
class WeightedMean(Mean):
    weighting: Weighting

    sample_sizes = Estimator.sample_sizes

    def level(self, arm: ArmScores) -> Measure:
        if refused := self._refusal(kept := arm.is_scored):
            return refused
        estimate = self._estimate(arm.items[kept], kept, self.bounds)
        noise = self.noise_of(kept, *self.item_scores(arm))
        return self._counted(Measure(estimate, noise, estimate.value), kept)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        if refused := self._refusal(kept := scored_by(base, arm)):
            return refused
        noise = noise or self.noise_of(kept, *self.item_scores(base, arm))
        d = differences(base.items[kept], arm.items[kept])
        estimate = self._estimate(d, kept, self.bounds_of_change, noise.run_variance)
        half = estimate.half_width
        measure = Measure(
            estimate,
            noise,
            baseline_value=self._estimate(base.items[kept], kept, self.bounds).value,
            arm_value=self._estimate(arm.items[kept], kept, self.bounds).value,
            resolvable=None if half is None else max(noise.floor or 0.0, POWER_FACTOR * half / Z),
            flips=flips(d, self.metric.direction),
        )
        return self._counted(measure, kept)

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        """Multiply the scores so that their plain mean is the weighted one."""
        if self._refusal(kept := scored_by(*arms)):
            return []
        by_item = self._factors(kept)[self.weighting.group_of]
        return [arm.with_values([r.values * by_item[r.places] for r in arm.runs]) for arm in arms]

    def _estimate(
        self, values: Floats, kept: Flags, bounds: Bounds | None, run_variance: float = 0.0
    ) -> Estimate:
        group_of = self.weighting.group_of[kept]
        ends = np.bincount(group_of).cumsum()[:-1]
        groups = np.split(values[np.argsort(group_of, kind="stable")], ends)
        estimate = weighted_mean(groups, self.weighting.weights, self.span, run_variance, bounds)
        if (clusters := self._groups_of(kept)) is None:
            return estimate
        residuals = values - np.array([group.mean() for group in groups])[group_of]
        # A group's clusters lie closer to its own mean than to the true one, so stretch them.
        count = np.bincount(np.unique(np.stack([group_of, clusters]), axis=1)[0])
        factors = self._factors(kept) * np.sqrt(count / (count - 1).clip(min=1))
        scores = estimate.value + residuals * factors[group_of]
        return clustered(estimate, scores, clusters, bounds, run_variance)

    def _factors(self, kept: Flags) -> Floats:
        """Give for each group the weight of one of its items, relative to a plain mean's."""
        sizes = np.bincount(self.weighting.group_of[kept])
        return np.asarray(self.weighting.weights * kept.sum() / sizes)

    def _refusal(self, kept: Flags) -> Measure | None:
        """Refuse a missing or small group. Giving the others more weight would hide it."""
        weighting, tag = self.weighting, self.weighting.tag
        if not kept.any():
            return Measure()
        if weighting.problem:
            return Measure(caveats=(weighting.problem,))
        sizes = np.bincount(weighting.group_of[kept], minlength=len(weighting.names)).tolist()
        small = {g: n for g, n in zip(weighting.names, sizes, strict=True) if n < MIN_GROUP_SIZE}
        if not small:
            return None
        listed = some(f"{name} has {counted(n, 'scored item')}" for name, n in small.items())
        text = f"There is no average over {tag}: {listed}, and each needs {MIN_GROUP_SIZE}."
        fields = {"tag": tag, "sizes": small}
        why = private.block(RuleId.UNMEASURED, "average-group-too-small", text, **fields)
        return Measure(caveats=(why,))


class _PassInputs(Inputs):
    @property
    def caveats(self) -> tuple[Caveat, ...]:
        values = (np.nan_to_num(self.of(run)) for run in self.aligned.runs)
        if all(((each == 0) | (each == 1)).all() for each in values):
            return ()
        fields = {"metric": self.name, "column": self.columns[0]}
        text = f"{self.name} counts passes, and {self.columns[0]} has values other than 0 and 1."
        return (public.block(RuleId.UNMEASURED, "not-pass-or-fail", text, **fields),)


class PassChance(Mean):
    """The chance that any (pass@k) or all (pass^k) of k attempts pass, from each item's repeats."""

    inputs_type = _PassInputs
    is_item_mean = False

    def level(self, arm: ArmScores) -> Measure:
        return self._completed(super().level(*self.item_scores(arm)), arm)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        old, new = self.item_scores(base, arm)
        measure = super().difference(old, new, noise)
        return measure if noise else self._completed(measure, base, arm)

    def sample_sizes(self, arms: list[ArmScores], measure: Measure, size: float) -> list[Option]:
        return super().sample_sizes(self.item_scores(*arms), measure, size)

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        return [ArmScores(self._chances(arm), arm.size) for arm in arms]

    def sql(self, query: Query) -> str:
        k, score = self._k, query.filled(*self.metric.columns(self.name))
        run, keys = query.run, "arm, item, source" if query.is_pool else "arm, item"
        # The chance that k attempts, drawn without replacement, all come from `m` of them.
        m = "passes" if self._needs_all else "(n - passes)"
        chance = f"list_product([greatest({m} - i, 0) / (n - i) FOR i IN range({k})])"
        return (
            query.trials({"x": score}, table="attempts")
            + f",\nruns AS (SELECT {run}, {keys}, count(*) AS n, sum(x) AS passes\n"
            "  FROM attempts GROUP BY ALL),\n"
            f"sets AS (SELECT own AS {run}, {keys}, sum(n) AS n, sum(passes) AS passes\n"
            f"  FROM (SELECT *, if(max(n) OVER (PARTITION BY arm) >= {k}, {run}, '') AS own\n"
            "  FROM runs) GROUP BY ALL),\n"
            f"trials AS (SELECT *, {'' if self._needs_all else '1 - '}{chance} AS x\n"
            f"  FROM sets WHERE n >= {k})" + query.paired("x")
        )

    @property
    def _k(self) -> int:
        assert self.metric.parsed
        return int(self.metric.parsed.arguments["K"])

    @property
    def _needs_all(self) -> bool:
        return self.function == "pass_all"

    def _chances(self, arm: ArmScores) -> tuple[Trials, ...]:
        """Score the items of each run. Runs are taken together if none has k attempts alone."""
        runs, found = list(arm.runs), []
        if arm.counts_by_run.max(initial=0) < self._k:
            runs = [replace(arm.of_source(source).pooled, source=source) for source in arm.sources]
        for run in runs:
            passes, attempts = run.passes_and_attempts(arm.size)
            places = np.flatnonzero(attempts >= self._k)
            scores = pass_chances(passes[places], attempts[places], self._k, self._needs_all)
            found.append(Trials(places, scores, run.source))
        return tuple(found)

    def _completed(self, measure: Measure, *arms: ArmScores) -> Measure:
        """Report the items that lack attempts, and without reruns take the floor from repeats."""
        kept, k, name = scored_by(*self.item_scores(*arms)), self._k, self.name
        if n := int((scored_by(*arms) & ~kept).sum()):
            text = f"{name} needs {k} attempts at each item, but {counted(n, 'item')} had fewer."
            make = public.warn if kept.any() else public.block
            said = make(RuleId.DENOMINATOR, "too-few-attempts", text, metric=name, k=k, items=n)
            measure = replace(measure, caveats=(said,))
        if measure.estimate is None or measure.noise.floor is not None:
            return measure
        tallies = [[n[kept] for n in arm.pooled.passes_and_attempts(arm.size)] for arm in arms]
        repeats = [(pass_chance_variances(c, n, k, self._needs_all) * n, n) for c, n in tallies]
        return replace(measure, noise=noise_from_repeats(repeats))
