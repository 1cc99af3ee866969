"""Rounds in memory, for testing the analysis without files."""

from datetime import UTC, datetime

import polars as pl

from benchledger.analysis.analyse import analyse
from benchledger.ledger.records import RunRecord
from benchledger.ledger.round import Round, Run
from benchledger.plans.plan import Plan
from benchledger.plans.schedule import PlannedRun
from benchledger.spec.experiment import Experiment
from benchledger.trials.columns import item_dtypes, trial_dtypes

SHARE = {"better": "higher", "range": [0, 1]}
ERROR = {"status": "error"}


def scored(scores, metric="x", **columns):
    """One item for each score; a list of scores is its repeats, and a dict is a row's cells."""
    return [
        {"item": f"q{i:03}"}
        | {name: column(i) for name, column in columns.items()}
        | (score if isinstance(score, dict) else {metric: score})
        for i, repeats in enumerate(scores)
        for score in (repeats if isinstance(repeats, list) else [repeats])
    ]


def round_of(*runs, **keys):
    """Each run is (arm, rows). The first arm is the baseline, and `x` the metric."""
    arms = {arm: {} for arm, _ in runs}
    defaults = {"model": "none", "state": "none", "metrics": {"x": SHARE}, "arms": arms}
    experiment = Experiment.model_validate(defaults | {"baseline": runs[0][0]} | keys)
    planned = [PlannedRun(position=n, arm=arm) for n, (arm, _) in enumerate(runs, 1)]
    plan = Plan(
        experiment="trial",
        origin="run",
        created=datetime(2026, 1, 1, tzinfo=UTC),
        declaration=experiment,
        schedule=planned,
    )
    dtypes = trial_dtypes(experiment.number_columns, experiment.kept_tags)
    tables = [
        pl.DataFrame([{"status": "ok"} | row for row in rows], schema=dtypes).with_columns(
            repeat=pl.int_range(pl.len()).over("item")
        )
        for _, rows in runs
    ]
    ids = dict.fromkeys(row["item"] for _, rows in runs for row in rows)
    items = pl.DataFrame([{"item": i} for i in ids], schema=item_dtypes(experiment.kept_tags))
    records = (RunRecord(position=run.position, arm=run.arm, model="none") for run in planned)
    return Round(plan, items, tuple(map(Run, records, tables)))


def results_of(*runs, added_tags=(), **keys):
    return {result.id: result for result in analyse(round_of(*runs, **keys), added_tags).results}


def messages(result, rule):
    return " ".join(caveat.message for caveat in result.caveats if caveat.rule == rule)
