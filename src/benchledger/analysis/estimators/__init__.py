"""Estimators: each turns one metric's trials into levels, differences, noise floors and SQL.

`estimator_type` is the only place that asks which kind of metric it has. Everything else asks the
estimator.
"""

from benchledger.analysis.estimators.base import Estimator
from benchledger.analysis.estimators.means import Mean
from benchledger.analysis.estimators.relative import MeanTime, Median, Tail
from benchledger.analysis.estimators.workloads import WorkloadMean, WorkloadRatio
from benchledger.spec.metric import Metric

_BY_STATISTIC: dict[str, type[Estimator]] = {"mean": MeanTime, "p50": Median}


def estimator_type(metric: Metric, *, of_workloads: bool) -> type[Estimator]:
    """Choose the estimator of a metric, for a sample of items or for fixed workloads."""
    if of_workloads:
        return WorkloadRatio if metric.is_relative else WorkloadMean
    return _BY_STATISTIC.get(metric.statistic, Tail) if metric.is_relative else Mean
