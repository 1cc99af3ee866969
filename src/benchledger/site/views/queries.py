"""For each result, the DuckDB query that computes its value again from the round's download."""

from collections.abc import Mapping

from benchledger.analysis.estimators import estimator_behind
from benchledger.analysis.estimators.sql import Query, name, text
from benchledger.core.result import Result
from benchledger.plans.plan import Plan
from benchledger.site.views.rows import COUNTED, TrialTable
from benchledger.trials.columns import ERROR, REPEAT, SKIPPED, STATUS


class Queries:
    """Tells each result's estimator where its rows are in the download."""

    def __init__(self, plan: Plan, trials: TrialTable) -> None:
        self._plan = plan
        self._trials = trials
        table = trials.table
        self._has_repeats = table[REPEAT].n_unique() > 1
        self._with_zeros = {
            metric for metric in trials.metrics if metric in table and (table[metric] == 0).any()
        }
        self._statuses = set(table[STATUS].unique())
        self._has_gaps = {tag for tag in trials.varying_tags if table[tag].has_nulls()}

    def of(self, result: Result) -> str | None:
        """None without a value, and for a slice by a tag that only some of its trials have."""
        estimator = estimator_behind(result, self._plan.declaration)
        declared = self._trials.privacy.tags(estimator.metric.where)
        wheres = [declared | (result.slice or {}) | side for side in result.between or ({},)]
        if result.value is None or any(tag in self._has_gaps for where in wheres for tag in where):
            return None
        if not set(estimator.metric.columns(result.metric)) <= {*self._trials.table.columns}:
            return None  # A column that it needs is withheld.
        queries = [self._query(result, where, estimator.filling.errors) for where in wheres]
        if not result.between:
            return estimator.sql(queries[0])
        gap = " - ".join(f"(\n{estimator.contrast_sql(query)}\n)" for query in queries)
        return f"SELECT exp({gap}) - 1" if result.scale == "relative" else f"SELECT {gap}"

    def _query(self, result: Result, where: Mapping[str, str], filling: float | None) -> Query:
        conditions = [f"{name(tag)} = {text(value)}" for tag, value in where.items()]
        if SKIPPED in self._statuses:
            conditions.append(f"{STATUS} <> '{SKIPPED}'")
        if COUNTED in self._trials.table.columns:
            conditions.append(f"{self._trials.name_of(COUNTED)} = 'true'")
        metric = self._plan.declaration.metrics[result.metric]
        runs, sittings = self._plan.schedule, self._plan.shared_sittings(*result.arms)
        if sittings:
            counted = ", ".join(str(run.position) for run in runs if run.source in sittings)
            conditions.append(f"{self._trials.run_column}::INT IN ({counted})")
        is_calibrated = any(other.name == "raw" for other in result.alternatives)
        return Query(
            result,
            self._trials.file_name,
            conditions,
            run=self._trials.run_column,
            sources=[
                r.source if not sittings or r.source in sittings else min(sittings) for r in runs
            ],
            has_repeats=self._has_repeats,
            has_zeros=result.metric in self._with_zeros,
            has_errors=ERROR in self._statuses,
            errors_score=filling if ERROR in self._statuses else None,
            factors=self._plan.calibration[result.metric] if is_calibrated else {},
            positive_class=self._trials.privacy.class_(metric.positive_class),
        )
