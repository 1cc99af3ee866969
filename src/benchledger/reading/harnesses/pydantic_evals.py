"""Reads a pydantic-evals `EvaluationReport` that was saved as JSON. Each case is an item."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from benchledger.core.notices import note
from benchledger.core.numbers import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import DURATION, PASS_RATE, SPEND, Row
from benchledger.reading.harnesses._shapes import Shape, finite, first_of, has_keys, parse
from benchledger.trials import columns
from benchledger.trials.conditions import Recorded, recorded
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "pydantic-evals"
_ASSERTIONS = "assertions"
_USUAL_METRICS = {"cost": "cost_usd", **{name: name for name in SPEND}}
"""What pydantic-ai counts for each case, and our column for it."""
_NUMBERED = re.compile(r"Case \d+")
_JUDGE = "LLMJudge"


class _Evaluated(Shape):
    value: Any = None
    source: Any = None
    evaluator_version: str | None = None

    @property
    def evaluator(self) -> str | None:
        """The evaluator's class. `dataclasses.asdict` with `default=str` leaves it inside text."""
        if isinstance(self.source, dict):
            return self.source.get("name")
        return named[1] if (named := re.match(r"name='(\w+)'", str(self.source))) else None


class _Case(Shape):
    """A case that ran, or one whose task raised an exception."""

    name: str
    source_case_name: str | None = None
    """Under `repeat`, the name without the number of the run."""
    inputs: Any = None
    expected_output: Any = None
    metadata: Any = None
    metrics: dict[str, float | None] = {}
    assertions: dict[str, _Evaluated] = {}
    scores: dict[str, _Evaluated] = {}
    labels: dict[str, _Evaluated] = {}
    evaluator_failures: list[_Evaluated] = []
    task_duration: float | None = None
    error_message: str | None = None

    @property
    def tags(self) -> dict[str, str]:
        given = self.metadata if isinstance(self.metadata, dict) else {}
        given = given | {name: label.value for name, label in self.labels.items()}
        return {name: str(value) for name, value in given.items() if isinstance(value, str | int)}


class _Report(Shape):
    cases: list[_Case]
    failures: list[_Case] = []
    experiment_metadata: dict[str, Any] | None = None


def _recognises(source: Source) -> bool:
    case, failure = first_of(source.json, "cases"), first_of(source.json, "failures")
    return has_keys(case, "assertions", "scores", "task_duration") or (
        has_keys(source.json, "cases") and has_keys(failure, "inputs", "error_stacktrace")
    )


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    report = parse(_Report, source.json, source.origin)
    cases = [*report.cases, *report.failures]
    checks = {name: each for case in cases for name, each in case.assertions.items()}
    scores = {name: each for case in cases for name, each in case.scores.items()}
    counters = [name for case in cases for name in case.metrics if name not in _USUAL_METRICS]
    own = [_ASSERTIONS, *SPEND, *DURATION]
    names = _names.column_names([*checks, *scores], own)
    counts = _names.column_names(counters, [*own, *names.values()]) | _USUAL_METRICS
    taken = [*own, *names.values(), *counts.values()]
    tags = _names.column_names((name for case in cases for name in case.tags), taken)
    asserting = {each.evaluator for each in checks.values()}
    rows = [_row(case, names, counts, tags, asserting) for case in cases]
    hints = {
        _ASSERTIONS: PASS_RATE,
        # A sole assertion would only repeat `assertions`.
        **{names[name]: replace(PASS_RATE, incidental=len(checks) == 1) for name in sorted(checks)},
        **{names[name]: _hint(each, rows, names[name]) for name, each in sorted(scores.items())},
        **{counts[name]: MetricHint(incidental=True) for name in counters},
        **SPEND,
        **DURATION,
    }
    failed = sum(bool(case.evaluator_failures) for case in cases)
    notes = (evaluators_failed(failed),) if failed else ()
    facts = _facts(report, rows)
    sheet = _rows.sheet_of_rows(source, facts, rows, hints, tuple(tags.values()), notes=notes)
    # The tags stay in the table for `--slice`, but are recorded only when they are asked for.
    return [replace(sheet, tags=())]


@note
def evaluators_failed(cases: int) -> str:
    return f"An evaluator failed on {counted(cases, 'case')}, so its score is unmeasured there."


def _row(
    case: _Case,
    names: dict[str, str],
    counts: dict[str, str],
    tags: dict[str, str],
    asserting: set[str | None],
) -> Row:
    """A case without a name is known by its inputs, since its number changes with the order."""
    name = case.source_case_name or case.name
    item = f"input {_names.digest(case.inputs, 10)}" if _NUMBERED.fullmatch(name) else name
    row = Row(
        _names.public_id(item),
        item_hash=_names.digest([case.inputs, case.expected_output]),
        tags={tags[key]: value for key, value in case.tags.items()},
    )
    if case.error_message is not None:  # Only the exception's type: its message can quote data.
        return replace(row, status=columns.ERROR, reason=case.error_message.partition(":")[0])
    results = case.assertions | case.scores
    passes = [float(bool(each.value)) for each in case.assertions.values()]
    lacks_an_assertion = any(each.evaluator in asserting for each in case.evaluator_failures)
    values = {
        _ASSERTIONS: None if lacks_an_assertion else _rows.mean(passes),
        **{names[key]: finite(each.value) for key, each in results.items()},
        **{counts[key]: finite(value) for key, value in case.metrics.items()},
        "duration": case.task_duration,
    }
    return replace(row, values=values, ungraded=bool(case.evaluator_failures) or None)


def _hint(score: _Evaluated, rows: Sequence[Row], column: str) -> MetricHint:
    """A custom evaluator's number can mean anything. The built-in judge scores from 0 to 1."""
    is_known = score.evaluator == _JUDGE
    return MetricHint("higher" if is_known else None, _rows.unit_range(rows, column))


def _facts(report: _Report, rows: Sequence[Row]) -> HarnessFacts:
    metadata = report.experiment_metadata or {}
    results = [pair for case in report.cases for pair in (case.assertions | case.scores).items()]
    judges = (_arguments(each).get("model") for _, each in results if each.evaluator == _JUDGE)
    return HarnessFacts(
        name=NAME,
        model=_names.public_model(str(metadata.get("model", ""))),
        judge=_names.joined(_names.public_model(each) for each in judges if isinstance(each, str)),
        settings=recorded({"metadata": metadata or None}),
        conditions=_conditions(results),
        headlines=tuple(_headlines(report)),
    )


def _arguments(result: _Evaluated) -> dict[str, Any]:
    given = result.source.get("arguments") if isinstance(result.source, dict) else None
    return given if isinstance(given, dict) else {"arguments": given}


def _conditions(results: Sequence[tuple[str, _Evaluated]]) -> Recorded:
    """Record the settings of each evaluator that has the same ones for all its cases."""
    settings = defaultdict(list)
    for name, each in results:
        if isinstance(each.source, dict):
            settings[name].append({**_arguments(each), "version": each.evaluator_version})
    return recorded({n: own[0] for n, own in settings.items() if all(s == own[0] for s in own)})


def _headlines(report: _Report) -> Iterator[Headline]:
    """Work out the figure in the report's row of averages, which the file does not hold."""
    by_case: dict[str | None, list[float]] = defaultdict(list)
    for case in report.cases:
        passes = (float(bool(each.value)) for each in case.assertions.values())
        by_case[case.source_case_name].extend(passes)
    means = [sum(passes) / len(passes) for passes in by_case.values() if passes]
    if (value := _rows.mean(means)) is not None:
        how = "pools the assertions that were evaluated, and leaves out cases whose task failed"
        yield Headline(metric=_ASSERTIONS, value=value, how=how)


READER = Reader(NAME, _recognises, _read)
