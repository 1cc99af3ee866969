"""Reads SWE-bench's report of a run, which lists the instances' ids by their outcome."""

from pydantic import AliasChoices, Field

from benchledger.core.text import counted
from benchledger.reading.harnesses._rows import SHARE, Row, Run, not_trials
from benchledger.reading.harnesses._shapes import Count, Shape, has_keys, malformed
from benchledger.trials.readers import Source
from benchledger.trials.sheet import Sheet

NAME = "swe-bench"
_REMEDY = "Give the report that `swebench.harness.run_evaluation` writes, MODEL.RUN_ID.json."


class _Report(Shape):
    """The report. The second alias of a field is its name in a leaderboard submission."""

    total_instances: Count | None = None
    resolved: list[str] = Field([], validation_alias=AliasChoices("resolved_ids", "resolved"))
    submitted: list[str] = Field([], validation_alias=AliasChoices("submitted_ids", "generated"))
    empty: list[str] = Field([], validation_alias=AliasChoices("empty_patch_ids", "no_generation"))
    errored: list[str] = Field([], validation_alias=AliasChoices("error_ids", "no_logs"))
    unresolved_ids: list[str] | None = None
    incomplete_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}


def recognises(source: Source) -> bool:
    report = source.json if isinstance(source.json, dict) else {}
    # Terminal-Bench has such lists too, beside its rows.
    is_report = "resolved_ids" in report and "results" not in report
    sole_entry = next(iter(report.values())) if len(report) == 1 else None
    is_one_instance = has_keys(sole_entry, "resolved", "patch_successfully_applied")
    return is_report or is_one_instance or has_keys(report, "resolved", "no_generation")


def read(source: Source, own_arms: bool) -> list[Sheet]:
    report = _Report.load(source)
    if report.unresolved_ids is None and not report.submitted:
        cause = "lists some instances, but not those that failed"
        raise not_trials(source, "incomplete-output", cause, _REMEDY)
    rows = {}
    for names, error, reason in (
        (report.unresolved_ids or [], None, None),
        (report.errored, "the evaluation gave no report", None),
        (report.infra_failure_ids, "the environment failed", None),
        (report.empty, None, "empty patch"),
    ):
        for name in names:
            own = report.failure_reasons.get(name)
            rows[name] = Row(name, {"resolved": 0}, error and (own or error), reason=own or reason)
    if both := sorted(rows.keys() & report.resolved):
        raise malformed(f"lists {both[0]!r} as resolved, and also as not resolved", source.origin)
    rows |= {name: Row(name, {"resolved": 1}) for name in report.resolved}
    rows = {name: Row(name, skipped="no prediction") for name in report.incomplete_ids} | rows
    # Predictions can cover more than the instances that were evaluated.
    if report.total_instances is None or len(rows) < report.total_instances:
        rows = {name: Row(name, {"resolved": 0}) for name in report.submitted} | rows
    run, listed = Run(source=source, name=NAME), [rows[name] for name in sorted(rows)]
    if total := report.total_instances:
        absent = total - sum(not row.skipped for row in listed)
        what = f"{counted(absent, 'instance')} with no prediction" if absent else "errors"
        share = len(set(report.resolved)) / total
        run.headline("resolved", share, f"counts {what} as not resolved")
        run.planned_trials = total
    return [run.scored_sheet(listed, {"resolved": SHARE})]
