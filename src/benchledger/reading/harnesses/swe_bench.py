"""Reads SWE-bench's report of a run, which lists the instances' ids by their outcome."""

from pydantic import AliasChoices, Field

from benchledger.core.errors import Problem
from benchledger.core.numbers import counted
from benchledger.reading.harnesses._names import public_id
from benchledger.reading.harnesses._rows import PASS_RATE, Row, sheet_of_rows
from benchledger.reading.harnesses._shapes import Count, Shape, has_keys, malformed, parse
from benchledger.reading.plain.finish import NoRowsError
from benchledger.trials import columns
from benchledger.trials.facts import HarnessFacts, Headline
from benchledger.trials.readers import Reader, Source
from benchledger.trials.sheet import Sheet

NAME = "swe-bench"
_WHOLE_RUN = "Give the report that `swebench.harness.run_evaluation` writes, MODEL.RUN_ID.json."


class _Report(Shape):
    """The report. The second alias of a field is its name in a leaderboard submission."""

    total_instances: Count | None = None
    resolved: list[str] = Field(validation_alias=AliasChoices("resolved_ids", "resolved"))
    submitted: list[str] = Field([], validation_alias=AliasChoices("submitted_ids", "generated"))
    empty: list[str] = Field([], validation_alias=AliasChoices("empty_patch_ids", "no_generation"))
    errored: list[str] = Field([], validation_alias=AliasChoices("error_ids", "no_logs"))
    unresolved_ids: list[str] | None = None
    incomplete_ids: list[str] = []
    infra_failure_ids: list[str] = []
    failure_reasons: dict[str, str] = {}


def _recognises(source: Source) -> bool:
    report = source.json
    # Terminal-Bench has such lists too, beside its rows.
    is_report = has_keys(report, "resolved_ids") and "results" not in report
    return is_report or has_keys(report, "resolved", "no_generation") or _is_single_instance(report)


def _is_single_instance(report: object) -> bool:
    """Whether this is the `report.json` of a single instance."""
    entries = list(report.values()) if isinstance(report, dict) else []
    return len(entries) == 1 and has_keys(entries[0], "resolved", "patch_successfully_applied")


def _read(source: Source, own_arms: bool) -> list[Sheet]:
    if _is_single_instance(source.json):
        cause = "is the report of one instance, and those that broke or had no patch have none"
        raise NoRowsError(Problem(cause, source.origin), _WHOLE_RUN, code="incomplete-output")
    report = parse(_Report, source.json, source.origin)
    if report.unresolved_ids is None and not report.submitted:
        raise NoRowsError(
            Problem("lists the resolved instances, but not those that failed", source.origin),
            _WHOLE_RUN,
            code="incomplete-output",
        )
    failed = {
        **dict.fromkeys(report.unresolved_ids or (), (columns.OK, "")),
        **dict.fromkeys(report.errored, (columns.ERROR, "the evaluation gave no report")),
        **dict.fromkeys(report.infra_failure_ids, (columns.ERROR, "the environment failed")),
        **dict.fromkeys(report.empty, (columns.OK, "empty patch")),
    }
    if both := sorted(failed.keys() & report.resolved):
        cause = f"lists {both[0]!r} as resolved, and also as not resolved"
        raise malformed(cause, source.origin)
    rows = {
        name: Row(public_id(name), {"resolved": 0}, status, report.failure_reasons.get(name, why))
        for name, (status, why) in failed.items()
    }
    rows |= {name: Row(public_id(name), {"resolved": 1}) for name in report.resolved}
    for name in report.incomplete_ids:
        rows.setdefault(name, Row(public_id(name), {}, columns.SKIPPED, "no prediction"))
    # Predictions can cover more than the instances that were evaluated.
    if report.total_instances is None or len(rows) < report.total_instances:
        for name in report.submitted:
            rows.setdefault(name, Row(public_id(name), {"resolved": 0}))
    listed = [rows[name] for name in sorted(rows)]
    return [sheet_of_rows(source, _facts(report, listed), listed, {"resolved": PASS_RATE})]


def _facts(report: _Report, rows: list[Row]) -> HarnessFacts:
    if not (total := report.total_instances):
        return HarnessFacts(name=NAME)
    absent = total - sum(row.status != columns.SKIPPED for row in rows)
    how = f"counts {counted(absent, 'instance')} with no prediction" if absent else "counts errors"
    share = len(set(report.resolved)) / total
    headline = Headline(metric="resolved", value=share, how=f"{how} as not resolved")
    return HarnessFacts(name=NAME, planned_trials=total, headlines=(headline,))


READER = Reader(NAME, _recognises, _read)
