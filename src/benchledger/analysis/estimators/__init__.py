"""Estimators: each turns one metric's trials into levels, differences, noise floors and SQL.

`estimator_for` is the only place that asks which kind of metric it has. Everything else asks the
estimator.
"""

from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.means import Mean
from benchledger.analysis.estimators.relative import MeanTime, Median, Tail
from benchledger.analysis.estimators.workloads import WorkloadMean, WorkloadRatio
from benchledger.core.result import Result
from benchledger.spec.experiment import Experiment

_BY_STATISTIC: dict[str, type[Estimator]] = {"mean": MeanTime, "p50": Median}


def estimator_for(experiment: Experiment, name: str, *, of_workloads: bool = False) -> Estimator:
    """Choose a metric's estimator. `of_workloads` says that a round has only a single item."""
    metric = experiment.metrics[name]
    kind: type[Estimator]
    if of_workloads or experiment.unit == "trial":
        kind = WorkloadRatio if metric.is_relative else WorkloadMean
    else:
        kind = _BY_STATISTIC.get(metric.statistic, Tail) if metric.is_relative else Mean
    return kind(experiment, name, metric.bounds)


def estimator_behind(result: Result, experiment: Experiment) -> Estimator:
    return estimator_for(experiment, result.metric, of_workloads=result.n_trials is not None)
