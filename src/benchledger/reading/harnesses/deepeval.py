"""Reads deepeval's `.deepeval/.latest_test_run.json`, or a file in its results folder."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from pydantic.alias_generators import to_camel

from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Shape, finite, first_of, has_keys
from benchledger.trials import columns
from benchledger.trials.facts import Usage
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "deepeval"
_OTHERS = {"success": _rows.SHARE, **_rows.SPEND, **_rows.JUDGING, **_rows.DURATION}
_NUMBERED = re.compile(r"(?:conversational_)?test_case_\d+")


class _Camel(Shape, alias_generator=to_camel, validate_by_name=True):
    """deepeval writes camelCase to its files, and snake_case when its objects are dumped."""


class _Score(_Camel):
    name: str
    score: float | None = None
    threshold: float | None = None
    success: bool | None = None
    strict_mode: bool | None = None
    evaluation_model: str | None = None
    evaluation_cost: float | None = None
    error: str | None = None


class _Case(_Camel):
    name: str
    input: Any = None
    scenario: Any = None
    expected_output: Any = None
    success: bool | None = None
    metrics_data: list[_Score] | None = None
    token_cost: float | None = None
    evaluation_cost: float | None = None
    completion_time: float | None = None

    @property
    def scores(self) -> dict[str, _Score]:
        """The case's scores by name. A metric that is used twice gets a number after its name."""
        scores = self.metrics_data or []
        return dict(zip(_names.numbered((s.name for s in scores), "{} {}"), scores, strict=True))


class _Report(_Camel):
    test_cases: list[_Case] = []
    conversational_test_cases: list[_Case] = []
    test_results: list[_Case] = []
    hyperparameters: dict[str, Any] | None = None


def _report_of(source: Source) -> Any:
    return source.json["testRunData"] if has_keys(source.json, "testRunData") else source.json


def recognises(source: Source) -> bool:
    report = _report_of(source)
    cases = (first_of(report, key) for key in ("testCases", "conversationalTestCases"))
    return (
        has_keys(report, "testCases", "metricsScores")
        or any(has_keys(case, "name", "metricsData") for case in cases)
        or has_keys(first_of(report, "test_results"), "name", "metrics_data")
    )


def read(source: Source, own_arms: bool) -> list[Sheet]:
    report = _Report.parse(_report_of(source), source.origin)
    cases = [*report.test_cases, *report.conversational_test_cases, *report.test_results]
    scores = [pair for case in cases for pair in case.scores.items()]
    names = _names.column_names(dict(scores), _OTHERS)
    uses = Counter(case.name for case in cases)
    rows = [_row(case, names, is_shared=uses[case.name] > 1) for case in cases]
    hints = {names[name]: _hint([s for n, s in scores if n == name]) for name in names}
    costs = (row.values[name] for row in rows for name in ("cost_usd", columns.JUDGE_COST))
    run = Run(source=source, name=NAME, usage=Usage(cost_usd=_rows.total(costs)))
    run.model = str((report.hyperparameters or {}).get("model", ""))
    run.judge = _names.model_list(score.evaluation_model for _, score in scores)
    run.record("settings", {"hyperparameters": report.hyperparameters})
    for name, bar, strict in sorted({(n, s.threshold, s.strict_mode) for n, s in scores}, key=str):
        run.record("conditions", {name: {"threshold": bar, "strictMode": strict}})
    return [run.scored_sheet(rows, hints | _OTHERS)]


def _row(case: _Case, names: dict[str, str], *, is_shared: bool) -> Row:
    """Make a case's row. A case with only a number or a shared name is named by its input."""
    item, question, scores = case.name, case.input or case.scenario, case.scores
    if question and (is_shared or _NUMBERED.fullmatch(item)):
        item = f"{_NUMBERED.sub('input', item)} {_names.digest(question, 10)}"
    failure = next((f"{name}: {s.error}" for name, s in scores.items() if s.error), None)
    judge_cost = case.evaluation_cost or _rows.total(s.evaluation_cost for s in scores.values())
    values = {
        **{names[name]: None if each.error else each.score for name, each in scores.items()},
        # deepeval fails a case whose judge broke, which says nothing about the answer.
        "success": None if failure else finite(case.success),
        "cost_usd": case.token_cost,
        columns.JUDGE_COST: judge_cost,
        "duration": case.completion_time,
    }
    item_hash = _names.digest([question, case.expected_output]) if question else None
    return Row(item, values, reason=failure, ungraded=bool(failure) or None, item_hash=item_hash)


def _hint(scores: Sequence[_Score]) -> MetricHint:
    """Infer whether higher is better from which side of the threshold passes. Releases differ."""
    better = _rows.sole(
        (each.score > each.threshold) == each.success
        for each in scores
        if each.score is not None and each.threshold is not None and each.success is not None
        if each.score != each.threshold and not each.error
    )
    return MetricHint(None if better is None else "higher" if better else "lower", _rows.UNIT_RANGE)
