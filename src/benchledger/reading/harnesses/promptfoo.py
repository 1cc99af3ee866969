"""Reads promptfoo's JSON and JSON Lines. Each pair of prompt and provider is an arm."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from pydantic import FiniteFloat

from benchledger.core.text import counted, grouped
from benchledger.reading.harnesses import _names, _rows
from benchledger.reading.harnesses._rows import Row, Run
from benchledger.reading.harnesses._shapes import Count, Moment, Shape, at, has_keys
from benchledger.trials.conditions import hashed, only, without
from benchledger.trials.readers import Source
from benchledger.trials.sheet import MetricHint, Sheet

NAME = "promptfoo"
_OTHERS = _rows.SPEND | {"latency": MetricHint("lower", unit="ms", incidental=True)}
_ERROR = 2  # The `failureReason` of a provider that broke.
# promptfoo counts these as a failed assertion, though nothing was judged.
_GRADER_CRASH = re.compile(
    r"Custom function threw error|\w+ code execution failed|Webhook error|API (?:call )?error"
    r"|Could not extract JSON from"
)
_LIMITS = ("timeoutMs", "maxEvalTimeMs")
_PART_OF_PROMPT = ("prefix", "suffix")
_HARMLESS = ("apiBaseUrl", "apiHost", "delay", "maxRetries", "runSerially", "seed", "basePath")
_MAX_DESCRIPTION = 60
_RUNTIME_VARS = ("_conversation", "sessionId", "sessionIds")
_PROMPT_FILE = re.compile(r"(?:file://)?(\S+\.[a-z]\w{0,5})(?::(\w+))?(?:: .*)?", re.S)


class _Grading(Shape):
    passed: Any = at("pass")
    reason: Any = None
    assertion: Any = None
    grader_error: Any = at("metadata", "graderError")
    assertion_error: Any = at("metadata", "assertionError")
    components: "list[_Grading | None] | None" = at("componentResults")
    input_tokens: Count | None = at("tokensUsed", "prompt")
    output_tokens: Count | None = at("tokensUsed", "completion")

    @property
    def crashed(self) -> bool:
        said = not self.passed and _GRADER_CRASH.match(str(self.reason))
        inner = any(each and each.crashed for each in self.components or ())
        return bool(self.grader_error or self.assertion_error or said or inner)


class _Result(Shape):
    success: bool
    score: float | None = None
    error: str | None = None
    failure_reason: int | None = at("failureReason")
    named_scores: dict[str, float | None] | None = at("namedScores")
    grading: _Grading | None = at("gradingResult")
    latency: float | None = at("latencyMs")
    cost_usd: FiniteFloat | None = at("cost")
    input_tokens: Count | None = at("response", "tokenUsage", "prompt")
    cached_tokens: Count | None = at("response", "tokenUsage", "cached")
    output_tokens: Count | None = at("response", "tokenUsage", "completion")
    output: Any = at("response", "output")
    cached: bool | None = at("response", "cached")
    finish_reason: str | None = at("response", "finishReason")
    prompt_index: Count | None = at("promptIdx")
    prompt_text: Any = at("prompt", "raw")
    prompt_label: str | None = at("prompt", "label")
    prompt_display: str | None = at("prompt", "display")
    prompt_config: Any = at("prompt", "config")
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

    @property
    def label(self) -> str | None:
        return self.prompt_label or self.prompt_display

    @property
    def arm(self) -> tuple[int | None, str | None, str | None, str | None]:
        label = self.label if self.prompt_index is None else None
        return self.prompt_index, label, self.provider, self.provider_label

    @property
    def inputs(self) -> dict[str, Any]:
        """The test's own variables. A list of values runs as one test for each."""
        used = self.vars or {}
        return {
            name: used.get(name, value) if isinstance(value, list) else value
            for name, value in (used if self.test_vars is None else self.test_vars).items()
            if name not in _RUNTIME_VARS and not name.startswith("__")
        }

    @property
    def content(self) -> str:
        """A hash of what is asked and what is expected. The judge is recorded apart."""
        checks = [(each.get("type"), each.get("value")) for each in _every(self.assertions)]
        return _names.digest([self.inputs, checks, self.threshold])


class _Totals(Shape):
    template: Any = at("raw")
    passed: Count = at("metrics", "testPassCount", default=0)
    failed: Count = at("metrics", "testFailCount", default=0)
    errored: Count = at("metrics", "testErrorCount", default=0)


class _Export(Shape):
    results: list[_Result]
    prompts: list[_Totals] | None = None
    timestamp: Moment = None
    version: str | None = at("metadata", "promptfooVersion")
    repeat: Count | None = at("runtimeOptions", "repeat")
    config: dict[str, Any] | None = None
    run_options: dict[str, Any] | None = at("runtimeOptions")


def _evaluation(document: Any) -> Any:
    """Find the evaluation: at the top in promptfoo's first format, and later under `results`."""
    nested: Any = document.get("results") if isinstance(document, dict) else None
    found = (each for each in (document, nested) if has_keys(each, "version", "results", "stats"))
    return next((each for each in found if has_keys(each["stats"], "successes", "failures")), None)


def recognises(source: Source) -> bool:
    is_row = has_keys(source.first_json, "promptIdx", "testIdx", "success", "provider")
    return is_row or _evaluation(source.json) is not None


def read(source: Source, own_arms: bool) -> list[Sheet]:
    if evaluation := only(_evaluation(source.json), "results", "prompts", "timestamp"):
        export = _Export.parse(source.json | evaluation, source.origin)
    else:
        export = _Export(results=_Result.load_lines(source))
    results = sorted(export.results, key=lambda r: (r.prompt_index or 0, r.test_index or 0))
    if not results or any(r.prompt_index is None and r.label is None for r in results):
        raise _rows.no_rows(source, "Export them with `promptfoo eval -o results.json`.")
    scores = sorted({name for result in results for name in result.named_scores or ()})
    names = _names.column_names(scores, ["success", "score", *_OTHERS])
    hints = {"success": _rows.SHARE}
    if any(result.score is not None for result in results):
        hints["score"] = _rows.SHARE
    asserted = _asserted_scores(results)
    for name, column in names.items():
        hints[column] = _rows.SHARE if re.fullmatch(asserted, name) else _rows.NO_DIRECTION
    arms = grouped(zip(_item_ids(results), results, strict=True), lambda pair: pair[1].arm)
    labels = list(dict.fromkeys(own[0][1].label for own in arms.values()))
    arm_names = _names.arm_names({key: _arm_parts(own[0][1], labels) for key, own in arms.items()})
    sheets = []
    for key, own in arms.items():
        rows = [_row(item, result, names) for item, result in own]
        run = _run(source, [result for _, result in own], rows, export)
        sheets.append(run.sheet(rows, hints | _OTHERS, arm=arm_names[key], ran_together=True))
    return sheets


def _every(assertions: Any) -> Iterator[dict[str, Any]]:
    """Yield each assertion, including those inside an `assert-set`."""
    for each in assertions if isinstance(assertions, list) else ():
        if isinstance(each, dict):
            yield each
            yield from _every(each.get("assert"))


def _asserted_scores(results: Sequence[_Result]) -> str:
    """Make a pattern for the named scores that assertions give, for which higher is better.

    Derived metrics, a script's own `namedScores` and counters of weight 0 can mean anything.
    """
    graded = [c.assertion for r in results if r.grading for c in r.grading.components or () if c]
    assertions = _every([*graded, *(each for r in results for each in r.assertions or ())])
    metrics = {str(a["metric"]) for a in assertions if "metric" in a and a.get("weight") != 0}
    # A metric's name may be a template, such as `accuracy_{{language}}`.
    return "|".join(".*".join(map(re.escape, re.split(r"\{\{.*?\}\}", name))) for name in metrics)


def _item_ids(results: Sequence[_Result]) -> Iterator[str]:
    """Name each test by `metadata.item`, or by a unique description, or by a hash of its inputs."""
    tests = [(_names.digest(r.inputs, 12), r.content, r.description) for r in results]
    by_inputs, by_description = (Counter(test[part] for test in set(tests)) for part in (0, 2))
    for result, test in zip(results, tests, strict=True):
        if isinstance(result.own_id, str | int):
            yield str(result.own_id)
        elif (text := result.description) and by_description[text] == 1 and _is_name(text, result):
            yield text
        else:
            yield f"test-{test[0] if by_inputs[test[0]] == 1 else _names.digest(test, 12)}"


def _is_name(text: str, result: _Result) -> bool:
    """Whether a description is short, does not quote the test, and is no automatic "Row #3"."""
    values = [value for value in result.inputs.values() if isinstance(value, str)]
    quotes = any(value == text or (" " in value.strip() and value in text) for value in values)
    return len(text) <= _MAX_DESCRIPTION and not (quotes or text.startswith("Row #") or "?" in text)


def _arm_parts(result: _Result, labels: list[str | None]) -> tuple[str, str]:
    """Name an arm's prompt and provider. A label that is the prompt's own text is not used."""
    label = "" if result.label == result.prompt_text else result.label or ""
    if file := _PROMPT_FILE.fullmatch(label):
        label = file[2] or PureWindowsPath(file[1]).stem
    elif len(label) > _names.MAX_ARM_LENGTH or "{" in label:
        label = ""
    provider = result.provider_label or _names.short_model(result.provider).rpartition(":chat:")[2]
    return label or f"prompt-{labels.index(result.label) + 1}", provider


def _row(item: str, result: _Result, names: dict[str, str]) -> Row:
    cached = result.cached
    if cached is None and result.cached_tokens and not result.input_tokens:
        cached = True  # The first format shows a cached answer only in its token counts.
    item_hash = f"test:{result.content}"
    row = Row(item, cached=cached, finish_reason=result.finish_reason, item_hash=item_hash)
    # A cached answer says nothing about the model's time or cost.
    spent = {} if cached else {"latency": result.latency, **_rows.spend(result)}
    if not result.success and result.grading and result.grading.crashed:
        return replace(row, values=spent, ungraded=True)
    # Failed assertions fill `error` too, so that field alone does not mean an error.
    has_no_answer = result.error and result.grading is None and result.output is None
    if result.failure_reason == _ERROR or (result.failure_reason is None and has_no_answer):
        # What follows the first line or a brace is the provider's reply, which can quote the test.
        return replace(row, error=re.split(r"[\n{]", result.error or "")[0].strip() or "error")
    scores = {names[name]: value for name, value in (result.named_scores or {}).items()}
    scores |= {"success": result.success, "score": result.score}
    return replace(row, values=scores | spent)


def _run(source: Source, results: list[_Result], rows: list[Row], export: _Export) -> Run:
    first = results[0]
    run = Run(source=source, name=NAME, version=export.version, model=first.provider)
    run.started, run.attempts = export.timestamp, export.repeat
    totals = dict(enumerate(export.prompts or ())).get(first.prompt_index or 0, _Totals())
    causes = []
    if errored := sum(bool(row.error) for row in rows):
        causes.append(counted(errored, "errored trial"))
    if ungraded := sum(bool(row.ungraded) for row in rows):
        causes.append(f"{counted(ungraded, 'trial')} whose grader broke")
    if planned := totals.passed + totals.failed + totals.errored:
        failed = " and ".join(causes)
        how = f"counts {failed} as failed" if failed else "averages over trials, not tests"
        recounted, lost = _rows.mean([each.success for each in results]), planned - len(results)
        run.checked_headline("success", totals.passed / planned, how, recounted, lost)
        run.planned_trials = planned
    holders = (each for r in results for each in (r.options or {}, *_every(r.assertions)))
    run.judge = _names.model_list(n for h in holders for n in _provider_ids(h.get("provider")))
    gradings = (r.grading for r in results if r.grading and r.grading.input_tokens)
    run.usage = _rows.total_usage([*results, *gradings])
    _add_settings(run, first, totals.template, export)
    _add_conditions(run, results, export)
    return run


def _provider_ids(given: Any) -> list[str]:
    """List the provider ids in a name, in options, in a map by kind, or in `{NAME: OPTIONS}`."""
    if not isinstance(given, dict):
        return [given] if isinstance(given, str) else []
    if name := given.get("id") or given.get("modelName"):
        return _provider_ids(name)
    if kinds := only(given, "text", "embedding", "classification", "moderation"):
        return [name for each in kinds.values() for name in _provider_ids(each)]
    return [name for name in given if ":" in name]


def _add_settings(run: Run, first: _Result, template: Any, export: _Export) -> None:
    options = {"config": first.prompt_config, **only(first.options, *_PART_OF_PROMPT)}
    entries = {"prompt": hashed(template) if template else None, "prompt options": options}
    if isinstance(providers := (export.config or {}).get("providers"), list):
        named = (p for p in providers if isinstance(p, dict) and first.provider in _provider_ids(p))
        labels = (None, first.provider_label)
        own = [without(each, "id", "label") for each in named if each.get("label") in labels]
        entries["provider"] = own[0] if len(own) == 1 else {"all": own}
    run.record("settings", entries, _HARMLESS)


def _add_conditions(run: Run, results: list[_Result], export: _Export) -> None:
    """Record the options of the tests and of each kind of assertion, and the run's limits."""
    groups = []
    for each in results:
        options = without(each.options, *_PART_OF_PROMPT) | {"scoring": each.scoring_function}
        groups.append(("options", options))
        for own in _every(each.assertions):
            options = without(own, "type", "value", "assert", "metric")
            groups.append((f"assert {own.get('type')}", options))
    for name, options in {repr(group): group for group in groups}.values():
        if isinstance(options.get("provider"), str):  # A judge's folder does not change the judge.
            options["provider"] = _names.public_model(options["provider"])
        run.record("conditions", {name: options}, _HARMLESS)
    if export.config is not None:
        declared = export.config.get("evaluateOptions")
        limits = only(declared if isinstance(declared, dict) else {}, *_LIMITS)
        limits |= only(export.run_options, *_LIMITS)
        config = only(export.config, "derivedMetrics", "extensions") | limits
        run.record("conditions", {"config": config}, _HARMLESS)
