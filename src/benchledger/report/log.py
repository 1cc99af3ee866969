"""What `bench log` lists: each round in a line, and the steps in an experiment's history."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from pydantic import TypeAdapter

from benchledger.core import numbers
from benchledger.core.errors import CheckError, InputError, suggest
from benchledger.core.hashing import hash_file
from benchledger.core.record import Record
from benchledger.core.result import Result, main_result, slice_label
from benchledger.core.text import some_of
from benchledger.history.series import Step, changes_between, commit_of, listed_results, steps_of
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.report.changes import short_commit
from benchledger.report.layout import Line, Section, Table


class LogEntry(Record):
    round: str
    experiment: str
    status: Literal["sealed", "interrupted", "withdrawn", "damaged"]
    created: datetime | None = None
    origin: str | None = None
    reason: str | None = None
    """Why it was withdrawn, or how it is damaged."""
    headline: Result | None = None
    missed: tuple[str, ...] = ()
    """The results that missed a line of the contract."""
    commit: str | None = None
    derived_from: tuple[str, ...] = ()
    grew_from: tuple[str, ...] = ()
    """For a top-up: the rounds whose answers it keeps."""
    changed: tuple[str, ...] = ()
    """Each of `changes`, in a few words."""
    changes: dict[str, str] = {}
    """By key: what differs from its source, or else from the experiment's last sealed round."""
    comparable: bool = True
    """False where one of those changes ends comparability."""


class History(NamedTuple):
    """What `log --json` prints."""

    rounds: list[LogEntry]
    steps: list[Step]
    """Only for one experiment."""


_HISTORY = TypeAdapter(History)


def history(workspace: Workspace, experiment: str | None) -> History:
    """Seals are checked every time. The rest is kept until the ledger or `bench.yaml` changes."""
    rounds = _rounds_of(workspace, experiment)

    def compute() -> bytes:
        steps = steps_of(workspace, experiment) if experiment else []
        return _HISTORY.dump_json(History(_entries(workspace, rounds), steps))

    if not rounds:
        return History(rounds=[], steps=[])
    files = [(r.id, r.seal_hash or r.plan_hash, [*map(str, r.seal_problems)]) for r in rounds]
    key = [
        experiment,
        files,
        [*workspace.ledger.amendments],
        hash_file(workspace.root / "bench.yaml"),
    ]
    return _HISTORY.validate_json(workspace.cache.recall("log", key, compute))


def _rounds_of(workspace: Workspace, experiment: str | None) -> list[StoredRound]:
    ledger = workspace.ledger
    rounds = list(ledger.rounds.values()) if experiment is None else ledger.rounds_of(experiment)
    if experiment is not None and not rounds and experiment not in workspace.config.experiments:
        known = [*workspace.config.experiments, *(r.experiment for r in ledger.rounds.values())]
        hint = suggest(experiment, dict.fromkeys(known))
        raise InputError(f"There is no experiment {experiment!r}.", hint, code="no-such-experiment")
    return rounds


def _entries(workspace: Workspace, rounds: Sequence[StoredRound]) -> list[LogEntry]:
    entries = []
    last: dict[str, StoredRound] = {}
    for stored in rounds:
        name = workspace.ledger.name_today(stored.experiment)
        entries.append(_entry(workspace, stored, last.get(name)))
        if entries[-1].status == "sealed":
            last[name] = stored
    return entries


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
            source = (
                workspace.ledger.rounds.get(plan.derived_from[-1]) if plan.derived_from else None
            )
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


def log_sections(entries: Sequence[LogEntry], steps: Sequence[Step] = ()) -> list[Section]:
    if not entries:
        return [
            Section("", [Line("No rounds yet. Record one with `bench run` or `bench import`.")])
        ]
    header = ("round", "commit", "result", "values", "change", "95% interval", "verdict", "")
    rounds = Section("", [Table(header, [*map(_row, entries)], (3, 4, 5))])
    lines = [line for step in steps for line in _step_lines(step, entries)]
    return [rounds, Section("Steps", [*lines])] if steps else [rounds]


def _row(entry: LogEntry) -> tuple[str, ...]:
    result, start = entry.headline, (entry.round, short_commit(entry.commit))
    if result is None or entry.reason:
        return (*start, "", "", "", "", entry.status, entry.reason or "")
    is_level = result.kind == "level"
    values = numbers.value(result) if is_level else numbers.arm_values(result).partition(" (")[0]
    figures = (values, "" if is_level else numbers.value(result), numbers.interval(result))
    doubts = dict.fromkeys(caveat.rule for caveat in result.caveats if caveat.severity != "note")
    sources = some_of(name.rpartition("-")[2] for name in entry.derived_from)
    remarks = {
        "contract missed:": some_of(entry.missed, 3),
        "derived from": sources,
        "top-up of": some_of(name.rpartition("-")[2] for name in entry.grew_from[-1:]),
        "changed:" if entry.comparable else "new series; changed:": some_of(entry.changed, 3),
        "caveats:": ", ".join(doubts),
    }
    told = "; ".join(f"{label} {text}" for label, text in remarks.items() if text)
    return (*start, result.id, *figures, numbers.verdict_text(result), told)


def _step_lines(step: Step, entries: Sequence[LogEntry]) -> Iterator[Line]:
    level = step.level.model_copy(update={"scale": step.scale})
    where = f", {slice_label(step.slice)}" if step.slice else ""
    values = " -> ".join(numbers.level(level, n) for n in (step.before_value, step.after_value))
    text = f"{numbers.metric_name(level)} of {step.arm}{where}, {values}"
    word = {True: "worse", False: "better", None: "moved"}[step.is_worse]
    tone = {True: "regressed", False: "improved", None: None}[step.is_worse]
    yield Line(f"{text} ({numbers.change(level, step.delta)})", f"{word}:", tone)
    yield Line(f"between {step.before} and {step.after}", nested=True)
    if step.before_commit and step.after_commit and step.before_commit != step.after_commit:
        commits = f"{short_commit(step.before_commit)}..{short_commit(step.after_commit)}"
        yield Line(f"`git log {commits}` lists the commits", nested=True)
    if changed := next(
        (some_of(entry.changed, 3) for entry in entries if entry.round == step.after), ""
    ):
        yield Line(changed, "changed:", nested=True)
