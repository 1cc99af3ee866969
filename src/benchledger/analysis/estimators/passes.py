"""pass@k and pass^k: the chance that any, or all, of k attempts at an item pass."""

from dataclasses import replace

import numpy as np

from benchledger.analysis.estimators import sizing, sql
from benchledger.analysis.estimators.base import scored_by
from benchledger.analysis.estimators.means import Mean
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.estimators.sql import Query
from benchledger.analysis.scores import ArmScores, Inputs, Trials
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Floats, Ints
from benchledger.stats.levels import pass_chance_variances, pass_chances
from benchledger.stats.noise import Noise, noise_from_repeats


@caveat(RuleId.UNMEASURED, "block", public=True)
def not_pass_or_fail(metric: str, column: str) -> str:
    return f"{metric} counts passes, and {column} has values other than 0 and 1."


@caveat(RuleId.DENOMINATOR, "warn", public=True)
def too_few_attempts(metric: str, k: int, items: int) -> str:
    return f"{metric} needs {k} attempts at each item, which {counted(items, 'item')} did not get."


class _PassInputs(Inputs):
    @property
    def caveats(self) -> tuple[Caveat, ...]:
        values = (np.nan_to_num(self.of(run)) for run in self.aligned.runs)
        is_binary = all(((each == 0) | (each == 1)).all() for each in values)
        return () if is_binary else (not_pass_or_fail(self.name, *self.metric.columns(self.name)),)


class PassChance(Mean):
    """The mean over items of each item's chance, which is estimated from its repeats."""

    inputs_type = _PassInputs
    is_item_mean = False

    def level(self, arm: ArmScores) -> Measure:
        return self._completed(super().level(*self.item_scores(arm)), arm)

    def difference(self, base: ArmScores, arm: ArmScores) -> Measure:
        return self._completed(super().difference(*self.item_scores(base, arm)), base, arm)

    def bare_difference(self, base: ArmScores, arm: ArmScores, noise: Noise) -> Measure:
        old, new = self.item_scores(base, arm)
        return super().bare_difference(old, new, noise)

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        old, new = self.item_scores(base, arm)
        return super().sample_sizes(old, new, measure, effect)

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        def chances(run: Trials, size: int) -> Trials:
            passes, attempts = _tally(run, size)
            places = np.flatnonzero(attempts >= self._k)
            scores = pass_chances(passes[places], attempts[places], self._k, self._needs_all)
            return Trials(places, scores, run.source)

        return [
            ArmScores(tuple(chances(run, arm.size) for run in self._runs(arm)), arm.size)
            for arm in arms
        ]

    def outcomes(self, arm: ArmScores) -> Floats:
        return self.item_scores(arm)[0].items

    def sql(self, query: Query) -> str:
        k, (column,) = self._k, self.metric.columns(self.name)
        score = sql.number(column)
        if query.errors_score is not None:
            score = sql.if_errored(score, repr(query.errors_score))
        run, keys = query.run, f"arm, item{', source' * query.is_pool}"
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
            f"  FROM sets WHERE n >= {k})" + query.paired("x", query.mean)
        )

    def contrast_sql(self, query: Query) -> str:
        return self.sql(query)

    @property
    def _k(self) -> int:
        assert self.metric.parsed
        return int(self.metric.parsed.arguments["K"])

    @property
    def _needs_all(self) -> bool:
        return self.function == "pass_all"

    def _runs(self, arm: ArmScores) -> list[Trials]:
        """Take an arm's runs together where none of them has k attempts by itself."""
        if arm.counts_by_run.max(initial=0) >= self._k:
            return list(arm.runs)
        return [replace(arm.of_source(source).pooled, source=source) for source in arm.sources]

    def _completed(self, measure: Measure, *arms: ArmScores) -> Measure:
        """Report the items that lack attempts, and without reruns take the floor from repeats."""
        kept = scored_by(*self.item_scores(*arms))
        if lacking := int((scored_by(*arms) & ~kept).sum()):
            said = too_few_attempts(self.name, self._k, lacking)
            measure = replace(measure, caveats=(said if kept.any() else said.at("block"),))
        if measure.estimate is None or measure.noise.floor is not None:
            return measure
        tallies = [[counts[kept] for counts in _tally(arm.pooled, arm.size)] for arm in arms]
        repeats = [
            (pass_chance_variances(passes, attempts, self._k, self._needs_all) * attempts, attempts)
            for passes, attempts in tallies
        ]
        return replace(measure, noise=noise_from_repeats(repeats))


def _tally(trials: Trials, size: int) -> tuple[Ints, Ints]:
    """Count each item's passes and attempts."""
    passes = np.bincount(trials.places[trials.values == 1], minlength=size)
    return passes, np.bincount(trials.places, minlength=size)
