"""Estimators. Each turns one metric's trials into levels, differences, noise floors and SQL.

Only `estimator_for` asks which kind of metric it has. Everything else asks the estimator.
"""

from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.classes import Auc, ClassRate, MacroF1
from benchledger.analysis.estimators.means import Mean, PassChance
from benchledger.analysis.estimators.timings import (
    MeanTime,
    Median,
    Tail,
    WorkloadMean,
    WorkloadRatio,
)
from benchledger.analysis.estimators.whole_set import CountRate, Ratio, TimeRatio
from benchledger.core.result import Result
from benchledger.spec.experiment import WINS, Experiment

_BY_STATISTIC: dict[str, type[Estimator]] = {"mean": MeanTime, "p50": Median}
_BY_FUNCTION: dict[str, type[Estimator]] = {
    "ratio": Ratio,
    "macro_f1": MacroF1,
    "auc": Auc,
    "pass_at": PassChance,
    "pass_all": PassChance,
}


def estimator_for(experiment: Experiment, name: str, *, of_workloads: bool = False) -> Estimator:
    """Choose a metric's estimator. `of_workloads` says that a round has only a single item."""
    metric = experiment.metrics[name]
    kind: type[Estimator]
    if formula := metric.parsed:
        kind = _BY_FUNCTION.get(formula.function, ClassRate if formula.labels else CountRate)
        kind = TimeRatio if kind is Ratio and experiment.has_a_time(name) else kind
    elif experiment.pairwise and name == WINS:
        kind = Mean  # One arm's wins are the other's losses, so their trials are never unpaired.
    elif of_workloads or experiment.unit == "trial":
        kind = WorkloadRatio if metric.is_relative else WorkloadMean
    else:
        kind = _BY_STATISTIC.get(metric.statistic, Tail) if metric.is_relative else Mean
    return kind(experiment, name, metric.bounds)


def estimator_behind(result: Result, experiment: Experiment) -> Estimator:
    return estimator_for(experiment, result.metric, of_workloads=result.n_trials is not None)
