"""Builds and lays out `bench log`: a row for each round, and the steps in a metric's history."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from benchledger.core import numbers, phrases
from benchledger.core.errors import CheckError, no_such
from benchledger.core.hashing import hash_file
from benchledger.core.record import Record
from benchledger.core.result import Result, main_result
from benchledger.core.table import Row, Table
from benchledger.core.text import some_of
from benchledger.history.series import Step, changes_between, commit_of, listed_results, steps_of
from benchledger.ledger.stored import SEAL, StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.report.layout import Line, Section


class LogEntry(Record):
    round: str
    experiment: str
    status: Literal["sealed", "interrupted", "withdrawn", "damaged"]
    created: datetime | None = None
    origin: str | None = None
    reason: str | None = None
    """Why the round was withdrawn, or how it is damaged."""
    headline: Result | None = None
    missed: tuple[str, ...] = ()
    """The results that missed a line of the contract."""
    commit: str | None = None
    derived_from: tuple[str, ...] = ()
    grew_from: tuple[str, ...] = ()
    """For a top-up: the rounds whose answers it keeps."""
    changed: tuple[str, ...] = ()
    """A short form of each entry in `changes`."""
    changes: dict[str, str] = {}
    """For each key, how the round differs from its source, or else from the last sealed round."""
    comparable: bool = True
    """False if one of those changes means that the two rounds cannot be compared."""


class History(NamedTuple):
    rounds: list[LogEntry]
    steps: list[Step]
    """Lasting changes in the main metric. They are found only for a single experiment."""


def history(workspace: Workspace, experiment: str | None) -> History:
    """Check every seal, and take the rest from the cache if nothing has changed."""
    ledger, declared = workspace.ledger, workspace.config.experiments
    rounds = list(ledger.rounds.values()) if experiment is None else ledger.rounds_of(experiment)
    if not rounds:
        if experiment is None or experiment in declared:
            return History([], [])
        recorded = (stored.experiment for stored in ledger.rounds.values())
        raise no_such("experiment", experiment, [*declared, *recorded])
    adapter = TypeAdapter(History)

    def compute() -> bytes:
        entries, last = [], dict[str, StoredRound]()
        for stored in rounds:
            name = ledger.name_today(stored.experiment)
            entries.append(_entry(workspace, stored, last.get(name)))
            if entries[-1].status == "sealed":
                last[name] = stored
        steps = steps_of(workspace, experiment) if experiment else []
        return adapter.dump_json(History(entries, steps))

    files = [(r.id, r.file_hash(SEAL) or r.plan_hash, [*map(str, r.seal_problems)]) for r in rounds]
    key = [experiment, files, [*ledger.amendments], hash_file(workspace.root / "bench.yaml")]
    return adapter.validate_json(workspace.cache.recall("log", key, compute))


def _entry(workspace: Workspace, stored: StoredRound, previous: StoredRound | None) -> LogEntry:
    known: dict[str, object] = {"status": "interrupted"}
    try:
        plan = stored.plan
        known |= {"created": plan.created, "origin": plan.origin, "derived_from": plan.derived_from}
        known["grew_from"] = stored.grew_from
        if stored.is_sealed:
            results = listed_results(workspace, stored)
            missed = [result.id for result in results if result.misses_contract]
            known |= {"status": "sealed", "headline": main_result(results), "missed": missed}
            source = plan.derived_from and workspace.ledger.rounds.get(plan.derived_from[-1])
            if earlier := source if source and not source.seal_problems else previous:
                changes = changes_between(workspace, earlier, stored)
                known["changes"] = {change.key: change.text for change in changes}
                known["changed"] = tuple(change.brief or change.text for change in changes)
                known["comparable"] = not any(change.ends_comparability for change in changes)
        known["commit"] = commit_of(stored)
    except CheckError as error:
        known |= {"status": "damaged", "reason": str(error.problems[0])}
    else:
        if withdrawal := workspace.ledger.withdrawal(stored):
            known |= {"status": "withdrawn", "reason": withdrawal.reason}
    return LogEntry.model_validate(known | {"round": stored.id, "experiment": stored.experiment})


def log_sections(entries: Sequence[LogEntry], steps: Sequence[Step]) -> list[Section | str]:
    if not entries:
        return ["No rounds yet. Record one with `bench run` or `bench import`."]
    header = ("round", "commit", "result", "values", "change", "95% interval", "verdict", "")
    rounds = Section("", [Table(header, [*map(_row, entries)], (3, 4, 5))])
    return [rounds, Section("Steps", [line for s in steps for line in _step_lines(s, entries)])]


def _row(entry: LogEntry) -> Row:
    result, start = entry.headline, (entry.round, (entry.commit or "")[:8])
    if result is None or entry.reason:
        return (*start, "", "", "", "", entry.status, entry.reason or "")
    value = numbers.value(result)
    figures = (value, "") if result.kind == "level" else (numbers.before_and_after(result), value)
    doubts = dict.fromkeys(caveat.rule for caveat in result.caveats if caveat.severity != "note")
    remarks = {
        "contract missed:": some_of(entry.missed, 3),
        "derived from": some_of(name.rpartition("-")[2] for name in entry.derived_from),
        "top-up of": some_of(name.rpartition("-")[2] for name in entry.grew_from[-1:]),
        "changed:" if entry.comparable else "new series; changed:": some_of(entry.changed, 3),
        "caveats:": ", ".join(doubts),
    }
    notes = "; ".join(f"{label} {text}" for label, text in remarks.items() if text)
    interval, verdict = numbers.interval(result), phrases.verdict_text(result)
    return (*start, result.id, *figures, interval, verdict, notes)


def _step_lines(step: Step, entries: Sequence[LogEntry]) -> Iterator[Line]:
    level = step.level.replace(scale=step.scale)
    name = phrases.in_slice(f"{phrases.metric_name(level)} of {step.arm}", step.slice)
    values = " -> ".join(numbers.level(level, n) for n in (step.before_value, step.after_value))
    labels = {True: ("worse:", "regressed"), False: ("better:", "improved"), None: ("moved:", "")}
    label, tone = labels[step.is_worse]
    yield Line(f"{name}, {values} ({numbers.change(level, step.delta)})", label, tone)
    yield Line(f"between {step.before} and {step.after}", nested=True)
    if (before := step.before_commit) and (after := step.after_commit) and before != after:
        yield Line(f"`git log {before[:8]}..{after[:8]}` lists the commits", nested=True)
    for entry in entries:
        if entry.round == step.after and entry.changed:
            yield Line(some_of(entry.changed, 3), "changed:", nested=True)
