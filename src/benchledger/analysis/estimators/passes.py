"""Estimates pass@k and pass^k: the chance that any, or all, of k attempts at an item pass."""

from dataclasses import replace

import numpy as np

from benchledger.analysis.caveats import public
from benchledger.analysis.estimators import sizing, sql
from benchledger.analysis.estimators.base import Estimator, scored_by
from benchledger.analysis.estimators.means import Mean
from benchledger.analysis.estimators.measure import Measure
from benchledger.analysis.scores import ArmScores, Inputs, Trials
from benchledger.core.notices import caveat
from benchledger.core.numbers import counted
from benchledger.core.result import Caveat
from benchledger.core.rule_ids import RuleId
from benchledger.stats.estimate import Floats
from benchledger.stats.levels import pass_chance_variances, pass_chances
from benchledger.stats.noise import Noise, noise_from_repeats


@caveat(RuleId.UNMEASURED, "block", public=True)
def not_pass_or_fail(metric: str, column: str) -> str:
    return f"{metric} counts passes, and {column} has values other than 0 and 1."


class _PassInputs(Inputs):
    @property
    def caveats(self) -> tuple[Caveat, ...]:
        values = (np.nan_to_num(self.of(run)) for run in self.aligned.runs)
        is_binary = all(((each == 0) | (each == 1)).all() for each in values)
        return () if is_binary else (not_pass_or_fail(self.name, *self.columns),)


class PassChance(Estimator):
    """The mean over items of each item's chance, which is estimated from its repeats."""

    inputs_type = _PassInputs
    has_floor_from_repeats = True

    def level(self, arm: ArmScores) -> Measure:
        return self._completed(Mean(**vars(self)).level(*self.item_scores(arm)), arm)

    def difference(self, base: ArmScores, arm: ArmScores, noise: Noise | None = None) -> Measure:
        old, new = self.item_scores(base, arm)
        measure = Mean(**vars(self)).difference(old, new, noise)
        return measure if noise else self._completed(measure, base, arm)

    def sample_sizes(
        self, base: ArmScores, arm: ArmScores, measure: Measure, effect: float
    ) -> list[sizing.Option]:
        old, new = self.item_scores(base, arm)
        return sizing.from_items(old, new, measure, effect, self.span, self.bounds)

    def item_scores(self, *arms: ArmScores) -> list[ArmScores]:
        return [ArmScores(self._chances(arm), arm.size) for arm in arms]

    def outcomes(self, arm: ArmScores) -> Floats:
        return self.item_scores(arm)[0].items

    def sql(self, query: sql.Query) -> str:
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
