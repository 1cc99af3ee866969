"""Reads deepeval's `.deepeval/.latest_test_run.json`, or a file in its results folder."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import AliasGenerator, ConfigDict
from pydantic.alias_generators import to_camel

from benchledger.reading.harnesses._names import (
    column_names,
    digest,
    joined,
    public_id,
    public_model,
)
from benchledger.reading.harnesses._rows import (
    DURATION,
    JUDGING,
    PASS_RATE,
    SPEND,
    Row,
    sheet_of_rows,
    total,
    unit_range,
)
from benchledger.reading.harnesses._shapes import Shape, first_of, has_keys, parse
from benchledger.trials import columns
from benchledger.trials.conditions import merged, recorded
from benchledger.trials.facts import HarnessFacts, Usage
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "deepeval"
_OTHERS = {"success": PASS_RATE, "cost_usd": SPEND["cost_usd"], **JUDGING, **DURATION}
_NUMBERED = re.compile(r"(?:conversational_)?test_case_\d+")


class _Camel(Shape):
    model_config = ConfigDict(
        alias_generator=AliasGenerator(validation_alias=to_camel), validate_by_name=True
    )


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
    def judge_cost(self) -> float | None:
        """What judging the case cost. `evaluate()` gives that only for each metric."""
        return self.evaluation_cost or total(s.evaluation_cost for s in self.metrics_data or ())

    @property
    def question(self) -> Any:
        return self.input or self.scenario

    @property
    def scores(self) -> dict[str, _Score]:
        """The case's scores by name. A metric that is used twice gets a number after its name."""
        seen: Counter[str] = Counter()
        scores = {}
        for each in self.metrics_data or ():
            seen[each.name] += 1
            scores[each.name if seen[each.name] == 1 else f"{each.name} {seen[each.name]}"] = each
        return scores


class _Run(_Camel):
    test_cases: list[_Case] = []
    conversational_test_cases: list[_Case] = []
    test_results: list[_Case] = []
    """What `evaluate()` returns, dumped as JSON."""
    hyperparameters: dict[str, Any] | None = None


def _run_of(source: Source) -> Any:
    return source.json["testRunData"] if has_keys(source.json, "testRunData") else source.json


def _recognises(source: Source) -> bool:
    run = _run_of(source)
    cases = (first_of(run, key) for key in ("testCases", "conversationalTestCases"))
    return (
        has_keys(run, "testCases", "metricsScores")
        or any(has_keys(case, "name", "metricsData") for case in cases)
        or has_keys(first_of(run, "test_results"), "name", "metrics_data")
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    run = parse(_Run, _run_of(source), source.origin)
    cases = [*run.test_cases, *run.conversational_test_cases, *run.test_results]
    scores: dict[str, list[_Score]] = defaultdict(list)
    for case in cases:
        for name, score in case.scores.items():
            scores[name].append(score)
    names = column_names(scores, _OTHERS)
    uses = Counter(case.name for case in cases)
    rows = [_row(case, names, is_shared=uses[case.name] > 1) for case in cases]
    hints = {
        column: MetricHint(_direction(scores[name]), unit_range(rows, column))
        for name, column in names.items()
    }
    return [sheet_of_rows(source, _facts(run, cases, scores), rows, hints | _OTHERS)]


def _row(case: _Case, names: dict[str, str], *, is_shared: bool) -> Row:
    """Make a case's row. A case with only a number or a shared name is named by its input."""
    item = case.name
    if case.question and (is_shared or _NUMBERED.fullmatch(item)):
        item = f"{_NUMBERED.sub('input', item)} {digest(case.question, 10)}"
    error = next((f"{name}: {s.error}" for name, s in case.scores.items() if s.error), None)
    return Row(
        public_id(item),
        {
            **{names[name]: None if s.error else s.score for name, s in case.scores.items()},
            # deepeval fails a case whose judge broke, which says nothing of the answer.
            "success": None if error or case.success is None else float(case.success),
            "cost_usd": case.token_cost,
            columns.JUDGE_COST: case.judge_cost,
            "duration": case.completion_time,
        },
        columns.ERROR if error else columns.OK,
        error,
        item_hash=digest([case.question, case.expected_output]) if case.question else None,
    )


def _direction(scores: Sequence[_Score]) -> Literal["higher", "lower"] | None:
    """Infer the direction from which side of the threshold passes, since releases differ on it."""
    above_passes = {
        (each.score > each.threshold) == each.success
        for each in scores
        if each.score is not None and each.threshold is not None and each.success is not None
        if each.score != each.threshold and not each.error
    }
    return None if len(above_passes) != 1 else "higher" if above_passes.pop() else "lower"


def _facts(run: _Run, cases: list[_Case], scores: dict[str, list[_Score]]) -> HarnessFacts:
    scoring = {(name, s.threshold, s.strict_mode) for name, own in scores.items() for s in own}
    judges = {score.evaluation_model for own in scores.values() for score in own}
    settings = run.hyperparameters or {}
    return HarnessFacts(
        name=NAME,
        model=public_model(str(settings.get("model", ""))),
        judge=joined(map(public_model, judges)),
        usage=Usage(cost_usd=total(cost for c in cases for cost in (c.token_cost, c.judge_cost))),
        settings=recorded({"hyperparameters": run.hyperparameters}),
        conditions=merged(
            recorded({name: {"threshold": threshold, "strictMode": strict}})
            for name, threshold, strict in sorted(scoring, key=str)
        ),
    )


READER = Reader(NAME, _recognises, _read)
