"""Reads promptfoo's JSON and JSON Lines. Each pair of prompt and provider is an arm."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PureWindowsPath
from typing import Any

from pydantic import FiniteFloat

from benchledger.core.errors import InputError, Problem
from benchledger.core.numbers import counted
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import SPEND, Row
from benchledger.reading.harnesses._shapes import (
    Count,
    Moment,
    Shape,
    at,
    has_keys,
    parse,
)
from benchledger.trials import columns
from benchledger.trials.conditions import Recorded, hashed, merged, only, recorded, without
from benchledger.trials.facts import HarnessFacts, Headline, Usage
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "promptfoo"
_INCIDENTAL = SPEND | {"latency": MetricHint("lower", unit="ms", incidental=True)}
_ERROR = 2
# promptfoo counts these as a failed assertion, though nothing was judged.
_GRADER_CRASH = re.compile(
    r"Custom function threw error|\w+ code execution failed|Webhook error|API (?:call )?error"
    r"|Could not extract JSON from"
)
_KINDS_OF_JUDGE = ("text", "embedding", "classification", "moderation")
_LIMITS = ("timeoutMs", "maxEvalTimeMs")
_PART_OF_PROMPT = ("prefix", "suffix")
_HARMLESS = ("apiBaseUrl", "apiHost", "delay", "maxRetries", "runSerially", "seed", "basePath")
_MAX_DESCRIPTION = 60
_RUNTIME_VARS = ("_conversation", "sessionId", "sessionIds")
_PROMPT_FILE = re.compile(r"(?:file://)?(\S+\.[a-z]\w{0,5})(?::(\w+))?(?:: .*)?", re.S)

ArmKey = tuple[int | None, str | None, str | None, str | None]


class Tokens(Shape):
    prompt: Count | None = None
    completion: Count | None = None
    cached: Count | None = None


class _Component(Shape):
    passed: Any = at("pass")
    reason: Any = None
    assertion: Any = None
    grader_error: Any = at("metadata", "graderError")
    assertion_error: Any = at("metadata", "assertionError")
    components: "list[_Component | None] | None" = at("componentResults")

    @property
    def crashed(self) -> bool:
        said = not self.passed and _GRADER_CRASH.match(str(self.reason))
        inner = any(each and each.crashed for each in self.components or ())
        return bool(self.grader_error or self.assertion_error or said or inner)


class _Grading(_Component):
    tokens: Tokens | None = at("tokensUsed")


class Result(Shape):
    success: bool
    score: float | None = None
    error: str | None = None
    failure_reason: int | None = at("failureReason")
    named_scores: dict[str, float | None] | None = at("namedScores")
    grading: _Grading | None = at("gradingResult")
    latency: float | None = at("latencyMs")
    cost: FiniteFloat | None = None
    output: Any = at("response", "output")
    replayed: bool | None = at("response", "cached")
    finish_reason: str | None = at("response", "finishReason")
    tokens: Tokens | None = at("response", "tokenUsage")
    prompt_index: Count | None = at("promptIdx")
    prompt_text: Any = at("prompt", "raw")
    prompt_label: str | None = at("prompt", "label")
    prompt_display: str | None = at("prompt", "display")
    provider: str | None = at("provider", "id")
    provider_label: str | None = at("provider", "label")
    test_index: Count | None = at("testIdx")
    vars: dict[str, Any] | None = None
    test_vars: dict[str, Any] | None = at("testCase", "vars")
    description: str | None = at("testCase", "description")
    own_id: Any = at("testCase", "metadata", "item")
    assertions: list[dict[str, Any]] | None = at("testCase", "assert")
    threshold: Any = at("testCase", "threshold")
    options: dict[str, Any] | None = at("testCase", "options")
    scoring_function: Any = at("testCase", "assertScoringFunction")
    prompt_config: Any = at("prompt", "config")

    @property
    def label(self) -> str | None:
        return self.prompt_label or self.prompt_display

    @property
    def arm(self) -> ArmKey:
        label = self.label if self.prompt_index is None else None
        return self.prompt_index, label, self.provider, self.provider_label

    @property
    def failure(self) -> str | None:
        """Why the trial broke, if it did. `error` alone does not say: failed assertions fill it."""
        if not self.success and self.grading and self.grading.crashed:
            return "the grader failed"
        if self.failure_reason is None:
            errored = bool(self.error) and self.grading is None and self.output is None
        else:
            errored = self.failure_reason == _ERROR
        # What follows the first line or a brace is the provider's reply, which can quote the test.
        return (re.split(r"[\n{]", self.error or "")[0].strip() or "error") if errored else None

    @property
    def cached(self) -> bool | None:
        """Whether the answer was replayed. promptfoo's first format shows it only in the tokens."""
        if self.replayed is None and self.tokens and self.tokens.cached and not self.tokens.prompt:
            return True
        return self.replayed

    @property
    def usage(self) -> Usage:
        tokens = self.tokens or Tokens()
        return Usage(
            input_tokens=tokens.prompt,
            cached_tokens=tokens.cached,
            output_tokens=tokens.completion,
            cost_usd=self.cost,
        )

    @property
    def inputs(self) -> dict[str, Any]:
        """The test's own variables. A list of values runs as one test for each."""
        used = self.vars or {}
        declared = used if self.test_vars is None else self.test_vars
        return {
            name: used.get(name, value) if isinstance(value, list) else value
            for name, value in declared.items()
            if name not in _RUNTIME_VARS and not name.startswith("__")
        }

    @property
    def content(self) -> str:
        """A hash of what is asked and what is expected. The judge is recorded apart."""
        checks = [(each.get("type"), each.get("value")) for each in _every(self.assertions)]
        return _names.digest([self.inputs, checks, self.threshold])

    @property
    def scoring(self) -> list[dict[str, Any]]:
        """The options of the test and of each kind of assertion, which also decide its score."""
        own = without(self.options, *_PART_OF_PROMPT) | {"scoring": self.scoring_function}
        entries = [{"options": _with_judge_named(own)}]
        for each in _every(self.assertions):
            options = without(each, "type", "value", "assert", "metric")
            entries.append({f"assert {each.get('type')}": _with_judge_named(options)})
        return entries

    def judges(self) -> Iterator[str]:
        for holder in (self.options or {}, *_every(self.assertions)):
            yield from _provider_ids(holder.get("provider"))


def _every(assertions: Any) -> Iterator[dict[str, Any]]:
    """Yield each assertion, including those inside an `assert-set`."""
    for each in assertions if isinstance(assertions, list) else ():
        if isinstance(each, dict):
            yield each
            yield from _every(each.get("assert"))


def _with_judge_named(options: dict[str, Any]) -> dict[str, Any]:
    """Reduce a judge's path to its file name, since its folder does not change the judge."""
    judge = options.get("provider")
    return options | {"provider": _names.public_model(judge)} if isinstance(judge, str) else options


def _provider_ids(given: Any) -> list[str]:
    """List the provider ids in a name, in options, in a map by kind, or in `{NAME: OPTIONS}`."""
    if not isinstance(given, dict):
        return [given] if isinstance(given, str) else []
    if name := given.get("id") or given.get("modelName"):
        return _provider_ids(name)
    if kinds := only(given, *_KINDS_OF_JUDGE):
        return [name for each in kinds.values() for name in _provider_ids(each)]
    return [name for name in given if ":" in name]


def item_ids(results: Sequence[Result]) -> list[str]:
    """Name each test by `metadata.item`, or by a unique description, or by a hash of its inputs."""
    tests = [(_names.digest(r.inputs, 12), r.content, r.description) for r in results]
    by_description, by_inputs = defaultdict(set), defaultdict(set)
    for test in tests:
        by_inputs[test[0]].add(test)
        by_description[test[2]].add(test)
    ids = []
    for result, test in zip(results, tests, strict=True):
        if isinstance(result.own_id, str | int):
            ids.append(_names.public_id(str(result.own_id)))
        elif len(by_description[test[2]]) == 1 and (name := _short_description(result)):
            ids.append(_names.public_id(name))
        else:
            ids.append(
                f"test-{test[0] if len(by_inputs[test[0]]) == 1 else _names.digest(test, 12)}"
            )
    return ids


def _short_description(result: Result) -> str | None:
    """Return the description, unless it is long, quotes the test, or is an automatic "Row #3"."""
    text = result.description or ""
    quotes = any(
        isinstance(value, str) and (value == text or (" " in value.strip() and value in text))
        for value in result.inputs.values()
    )
    is_name = len(text) <= _MAX_DESCRIPTION and not text.startswith("Row #") and "?" not in text
    return text if is_name and not quotes else None


def _arm_names(firsts: Sequence[Result]) -> dict[ArmKey, str | None]:
    """Name the arms, given one result of each in their order."""
    labels = list(dict.fromkeys(result.label for result in firsts))
    return _names.arm_names(
        {
            result.arm: (
                _prompt_name(result) or f"prompt-{labels.index(result.label) + 1}",
                result.provider_label
                or _names.short_model(result.provider).rpartition(":chat:")[2],
            )
            for result in firsts
        }
    )


def _prompt_name(result: Result) -> str | None:
    """Name a prompt by its label or file. A label that is the prompt's own text is not used."""
    label = result.label or ""
    if label == result.prompt_text:
        return None
    if file := _PROMPT_FILE.fullmatch(label):
        return file[2] or PureWindowsPath(file[1]).stem
    return label if len(label) <= _names.MAX_ARM_LENGTH and "{" not in label else None


class _Totals(Shape):
    template: Any = at("raw")
    passed: Count = at("metrics", "testPassCount", default=0)
    failed: Count = at("metrics", "testFailCount", default=0)
    errored: Count = at("metrics", "testErrorCount", default=0)

    @property
    def trials(self) -> int:
        return self.passed + self.failed + self.errored


class _Evaluation(Shape):
    results: list[Result]
    prompts: list[_Totals] | None = None
    timestamp: Moment = None


class _Export(Shape):
    version: str | None = at("metadata", "promptfooVersion")
    repeat: Count | None = at("runtimeOptions", "repeat")
    config: dict[str, Any] | None = None
    run_options: dict[str, Any] | None = at("runtimeOptions")


def _evaluation(document: Any) -> Any:
    """Find the evaluation: at the top in promptfoo's first format, and later under `results`."""
    nested: Any = document.get("results") if isinstance(document, dict) else None
    for candidate in (document, nested):
        if has_keys(candidate, "version", "results", "stats") and has_keys(
            candidate["stats"], "successes", "failures"
        ):
            return candidate
    return None


def _recognises(source: Source) -> bool:
    is_row = has_keys(source.first_json, "promptIdx", "testIdx", "success", "provider")
    return is_row or _evaluation(source.json) is not None


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    evaluation, export = _load(source)
    results = sorted(evaluation.results, key=lambda r: (r.prompt_index or 0, r.test_index or 0))
    if not results or any(r.prompt_index is None and r.label is None for r in results):
        raise InputError(
            Problem("has no results that name their prompt", source.origin),
            "Export them with `promptfoo eval -o results.json`.",
            code="no-rows",
        )
    arms = defaultdict(list)
    for item, result in zip(item_ids(results), results, strict=True):
        arms[result.arm].append((item, result))
    names = _arm_names([own[0][1] for own in arms.values()])
    scores = sorted({name for result in results for name in result.named_scores or ()})
    named = _names.column_names(scores, ["success", "score", *_INCIDENTAL])
    return [_sheet(source, own, names[key], named, evaluation, export) for key, own in arms.items()]


def _load(source: Source) -> tuple[_Evaluation, _Export]:
    if (raw := _evaluation(source.json)) is not None:
        return parse(_Evaluation, raw, source.origin), parse(_Export, source.json, source.origin)
    results = [parse(Result, value, source.origin, line) for line, value in source.json_lines]
    return _Evaluation(results=results), _Export()


def _sheet(
    source: Source,
    own: list[tuple[str, Result]],
    arm: str | None,
    named: dict[str, str],
    evaluation: _Evaluation,
    export: _Export,
) -> Sheet:
    rows = [_row(item, result, named) for item, result in own]
    has_score = any(result.score is not None for result in evaluation.results)
    known = ["success", *(["score"] if has_score else [])]
    scores = [*known, *named.values()]
    known += [named[name] for name in _scored_by_assertions(named, evaluation.results)]
    metrics = {
        name: MetricHint("higher" if name in known else None, _rows.unit_range(rows, name))
        for name in scores
    }
    metrics |= _rows.with_values(rows, _INCIDENTAL)
    facts = _facts([result for _, result in own], evaluation, export)
    return _rows.to_sheet(source, facts, rows, metrics, arm=arm, ran_together=True)


def _scored_by_assertions(names: Iterable[str], results: Sequence[Result]) -> list[str]:
    """Pick the named scores that an assertion's `metric` gives, for which higher is better.

    Derived metrics, a script's own `namedScores` and counters of weight 0 can mean anything.
    """
    graded = (part for r in results if r.grading for part in r.grading.components or ())
    assertions = [
        *(each for result in results for each in _every(result.assertions)),
        *_every([part.assertion for part in graded if part]),
    ]
    metrics = {str(a["metric"]) for a in assertions if "metric" in a and a.get("weight") != 0}
    # A metric's name may be a template, such as `accuracy_{{language}}`.
    patterns = [".*".join(map(re.escape, re.split(r"\{\{.*?\}\}", name))) for name in metrics]
    return [name for name in names if any(re.fullmatch(each, name) for each in patterns)]


def _row(item: str, result: Result, named: dict[str, str]) -> Row:
    values: dict[str, float | None] = {}
    if not result.failure:
        values = {named[name]: value for name, value in (result.named_scores or {}).items()}
        values |= {"success": float(result.success), "score": result.score}
        # A replay says nothing of what the model takes.
        if not result.cached:
            values |= {"latency": result.latency, **_rows.spend(result.usage)}
    return Row(
        item,
        values,
        columns.ERROR if result.failure else columns.OK,
        result.failure,
        cached=result.cached,
        finish_reason=result.finish_reason,
        item_hash=f"test:{result.content}",
    )


def _facts(results: list[Result], evaluation: _Evaluation, export: _Export) -> HarnessFacts:
    first = results[0]
    totals = dict(enumerate(evaluation.prompts or ())).get(first.prompt_index or 0)
    graded = (r.grading.tokens for r in results if r.grading and r.grading.tokens)
    judging = [Usage(input_tokens=t.prompt, output_tokens=t.completion) for t in graded if t.prompt]
    return HarnessFacts(
        name=NAME,
        version=_names.public_version(export.version),
        model=_names.public_model(first.provider),
        judge=_names.joined(_names.public_model(name) for r in results for name in r.judges()),
        settings=_settings(first, totals, export),
        conditions=_conditions(results, export),
        started=evaluation.timestamp,
        planned_trials=(totals and totals.trials) or None,
        attempts=export.repeat,
        usage=_rows.total_usage([*(result.usage for result in results), *judging]),
        headlines=tuple(_headlines(results, totals)),
    )


def _settings(first: Result, totals: _Totals | None, export: _Export) -> Recorded:
    template = totals and totals.template
    entries = {
        "prompt": hashed(template) if template else None,
        "prompt options": {"config": first.prompt_config, **only(first.options, *_PART_OF_PROMPT)},
    }
    if isinstance(providers := (export.config or {}).get("providers"), list):
        own = [
            without(each, "id", "label")
            for each in providers
            if isinstance(each, dict)
            and first.provider in _provider_ids(each)
            and each.get("label") in (None, first.provider_label)
        ]
        entries["provider"] = own[0] if len(own) == 1 else {"all": own}
    return recorded(entries, _HARMLESS)


def _conditions(results: list[Result], export: _Export) -> Recorded:
    distinct = {repr(entry): entry for result in results for entry in result.scoring}
    entries = list(distinct.values())
    if export.config is not None:
        limits = only(export.run_options, *_LIMITS)
        if isinstance(declared := export.config.get("evaluateOptions"), dict):
            limits = only(declared, *_LIMITS) | limits
        entries.append({"config": only(export.config, "derivedMetrics", "extensions") | limits})
    return merged(recorded(entry, _HARMLESS) for entry in entries)


def _headlines(results: list[Result], totals: _Totals | None) -> Iterator[Headline]:
    if not totals or not totals.trials:
        return
    how = "averages over trials, not tests"
    if errored := sum(bool(result.failure) for result in results):
        how = f"counts {counted(errored, 'errored trial')} as failed"
    recounted = _rows.mean([float(result.success) for result in results])
    lost = totals.trials - len(results)
    yield _rows.headline("success", totals.passed / totals.trials, recounted, how, lost)


READER = Reader(NAME, _recognises, _read)
