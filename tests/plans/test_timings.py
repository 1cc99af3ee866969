"""A percentile needs whole runs and concurrency alters a time, but neither implies the other."""

import json

import pytest

from benchledger.analysis.estimators import estimator_for
from benchledger.core.errors import InputError
from benchledger.plans.checkout import Checkout
from benchledger.plans.forewarnings import refusals
from benchledger.plans.freeze import todays_plan
from benchledger.spec.roles import Role

METRICS = {
    "correct": {"better": "higher", "range": [0, 1]},
    "latency": {"unit": "ms"},
    "length": {"better": "lower", "summary": "p95"},
    "rate": {"better": "higher", "unit": "tokens/s"},
    "speed": {"better": "higher", "formula": "ratio(tokens, seconds)"},
    "waste": {"better": "lower", "formula": "ratio(tokens, correct)"},
}


@pytest.fixture
def plan_claiming(tmp_path):
    def plan(metric, **keys):
        experiment = {
            "dataset": "items",
            "command": "system.py:answer",
            "model": "none",
            "arms": {"old": {}, "new": {}},
            "baseline": "old",
            "metrics": METRICS,
            "claims": {"gain": {"metric": metric, "arm": "new", "expect": "improved"}},
        }
        datasets = {"items": {"path": "items.jsonl"}}
        config = {"datasets": datasets, "experiments": {"exp": experiment | keys}}
        (tmp_path / "bench.yaml").write_text(json.dumps(config))
        return todays_plan(Checkout(tmp_path), "exp")

    return plan


@pytest.mark.parametrize("metric", METRICS)
def test_the_schedule_and_the_warning_agree_with_the_estimator(plan_claiming, metric):
    plan = plan_claiming(metric)
    needs_runs = not estimator_for(plan.declaration, metric).has_floor_from_repeats
    assert needs_runs == (metric in ("latency", "length", "speed"))
    assert len(plan.schedule) == (6 if needs_runs else 3)
    repeated = plan_claiming(metric, order=["old", "new"], repeats=3)
    assert ("claim-without-floor" in [note.code for note in refusals(repeated)]) == needs_runs


@pytest.mark.parametrize("metric", METRICS)
def test_concurrency_is_part_of_the_measurement_only_for_a_time(plan_claiming, metric):
    measurement = plan_claiming(metric, concurrency=8).declaration.keys_of(Role.MEASUREMENT)
    assert ("concurrency" in measurement) == (metric in ("latency", "rate", "speed"))


@pytest.mark.parametrize(("metric", "cause"), [("latency", "a timing"), ("length", "of means")])
def test_stopping_early_is_refused_for_the_true_reason(plan_claiming, metric, cause):
    with pytest.raises(InputError) as refusal:
        plan_claiming(metric, stop="early")
    assert cause in refusal.value.problems[0].cause
