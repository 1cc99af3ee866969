"""Simulated scores as a round, judged by the analysis that judges real ones."""

from datetime import UTC, datetime

import numpy as np
import polars as pl

from benchledger.analysis.analyse import analyse
from benchledger.core.result import find_result
from benchledger.datasets.items import Items
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round, Run
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import PlannedRun
from benchledger.runner.course import WHOLE_ROUND, Course
from benchledger.runner.preparation import Prepared
from benchledger.runner.runs import as_finished
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import item_dtypes, trial_dtypes

SHARE = {"better": "higher", "range": [0, 1]}


class Design:
    """`order` has a letter for each run: `a` for the baseline and `b` for the arm.

    Spaces part the rounds of a pool.
    """

    def __init__(
        self, order, items, metric=SHARE, claim=None, tagged=None, resolved_models=(), **keys
    ):
        """`items` has each trial's item, and `tagged` each tag's value for each trial."""
        runs = [(source, arm) for source, own in enumerate(order.split()) for arm in own]
        self.order = order = order.replace(" ", "")
        self.is_arm = np.array([arm == "b" for arm in order])
        claim = {"metric": "x", "arm": max(order), "expect": "improved"} | (claim or {})
        experiment = Experiment.model_validate(
            {"model": "none", "state": "none", "arms": dict.fromkeys(order), "baseline": "a"}
            | {"metrics": {"x": metric}, "claims": {"claim": claim}, "tags": list(tagged or ())}
            | keys
        )
        self._plan = Plan(
            experiment="simulated",
            origin="run",
            created=datetime(2026, 1, 1, tzinfo=UTC),
            declaration=experiment,
            derived_from=[str(source) for source in sorted(dict(runs))] if runs[-1][0] else [],
            schedule=[
                PlannedRun(position=n, arm=arm, source=source)
                for n, (source, arm) in enumerate(runs, 1)
            ],
        )
        model = {"model": experiment.model, "resolved_models": resolved_models}
        self._records = [RunRecord(position=n, arm=arm, **model) for n, arm in enumerate(order, 1)]
        rows = [
            {"item": f"{item:04}", "status": "ok"}
            | {tag: str(values[row]) for tag, values in (tagged or {}).items()}
            for row, item in enumerate(items)
        ]
        tags = experiment.kept_tags
        self._items = pl.DataFrame(rows, schema=item_dtypes(tags)).unique(maintain_order=True)
        self._blank = pl.DataFrame(rows, schema=trial_dtypes(experiment.number_columns, tags))
        self._blank = self._blank.with_columns(repeat=pl.int_range(pl.len()).over("item"))

    def topped_up(self, top_up):
        """Take the parts of `order` for the sittings of a top-up."""
        self._plan = self._plan.model_copy(update={"top_up": top_up, "derived_from": ()})
        return self

    def judge(self, runs, set_aside=()):
        """The claim's result, given each run's scores. NaN is a trial that errored.

        In a top-up, `set_aside` has each run's first scores of the items that were answered again.
        """
        for position, first in enumerate(set_aside):
            rows = [
                {"item": f"{i:04}", "repeat": 0, "status": "ok", "x": x} for i, x in first.items()
            ]
            self._records[position] = self._records[position].model_copy(update={"set_aside": rows})
        results = self.results([{"x": scores} for scores in runs])
        return next(result for result in results if result.id == "claim")

    def confirmed(self, runs):
        """The claim's result and the number of runs, after the loop that `bench run` follows.

        `runs` has the scores of every run that the loop could ask for, in order.
        """

        def buy(wanted):
            for run in wanted.runs:
                record = RunRecord(position=run.position, arm=run.arm, model="none")
                trials = self._trials({"x": runs[run.position - 1]})
                yield as_finished(plan.declaration, Run(record, trials))

        plan = self._plan.model_copy(update={"confirms": True})
        items = Items(self._items, [], len(self._items), {}, {}, ())
        course = Course(Prepared(None, plan, items, plan.declaration), buy)
        course.follow(*WHOLE_ROUND)
        return find_result(analyse(course.round).results, "claim"), len(course.runs)

    def results(self, runs):
        """Every result, given each run's columns by name."""
        return analyse(self.round(runs)).results

    def round(self, runs):
        tables = map(self._trials, runs)
        return Round(self._plan, self._items, tuple(map(Run, self._records, tables)))

    def _trials(self, scores):
        columns = [pl.Series(name, values, nan_to_null=True) for name, values in scores.items()]
        columns = [column.cast(self._blank.schema[column.name]) for column in columns]
        if (errored := np.isnan(scores.get("x", 0))).any():
            status = np.where(errored, "error", "ok").tolist()
            columns.append(pl.Series("status", status, dtype=self._blank["status"].dtype))
        return self._blank.with_columns(columns)
