"""`bench status`: what each experiment needs, why, and what that is likely to cost."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from benchledger.core.errors import BenchError
from benchledger.core.notices import Note, note
from benchledger.core.record import Record
from benchledger.history.looks import looks_at
from benchledger.ledger.records import RunRecord
from benchledger.ledger.side_files import side_changes_since
from benchledger.ledger.spending import dollars, round_spending, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.forewarnings import forewarnings, levels_without_a_floor
from benchledger.plans.freeze import todays_plan
from benchledger.plans.identity import in_words
from benchledger.plans.schedule import PlannedRun
from benchledger.report.layout import Line, Section
from benchledger.report.power import duration
from benchledger.runner.staleness import (
    NeededWork,
    Work,
    graded_as_today,
    interrupted_rounds,
    need_of,
    never_automatic,
)

_COMMANDS = {
    "reanalysis": "bench reanalyse {}",
    "regrading": "bench regrade {}",
    "resuming": "bench run {} --resume",
    "run": "bench run {}",
}


class Status(Record):
    """What one experiment needs, why, and at what cost."""

    name: str
    needs: Work
    because: str
    cost: float | None
    """In dollars, judged from the last round. None is unknown."""
    seconds: float | None
    command: str | None
    """What does it."""
    automatic: bool
    """`dvc repro` would do it."""
    warnings: tuple[str, ...]
    """What the gate will refuse about today's plan."""


def statuses(workspace: Workspace, name: str | None = None) -> list[Status]:
    names = [name] if name else list(workspace.config.experiments)
    return [status_of(workspace, each, need_of(workspace, each)) for each in names]


def status_of(workspace: Workspace, name: str, need: NeededWork) -> Status:
    cause = never_automatic(workspace, name)
    command = _COMMANDS.get(need.work, "").format(name) or None
    if cause == "import-only" and need.work == "run":
        command = f"bench import {name} FILE..."
    cost, seconds = _expected(workspace, name, need)
    return Status(
        name=name,
        needs=need.work,
        because=need.because,
        cost=cost,
        seconds=seconds,
        command=command,
        automatic=need.work == "reanalysis" or (need.work != "nothing" and cause is None),
        warnings=() if cause == "import-only" else tuple(_warnings(workspace, name, need)),
    )


def status_sections(found: Sequence[Status]) -> list[Section]:
    if not found:
        return [Section("", [Line("bench.yaml declares no experiment.")])]
    lines = []
    for status in sorted(found, key=lambda status: status.needs == "nothing"):
        if status.needs == "nothing":
            lines.append(Line("up to date", f"{status.name}:"))
        else:
            lines.append(Line(need_text(status), f"{status.name}:", "warn"))
            starter = "`dvc repro` or " if status.automatic else ""
            lines.append(Line(f"Next: {starter}`{status.command}`.", nested=True))
        lines += [Line(warning, nested=True) for warning in status.warnings]
    return [Section("", [*lines])]


def need_text(status: Status) -> str:
    """Such as "needs a run (about $1.20, 4 min): `model` was small and is now large."."""
    price = [f"${status.cost:,.2f}"] if status.cost else []
    price += [duration(status.seconds)] if status.seconds else []
    outlay = "free" if status.needs == "reanalysis" else price and f"about {' and '.join(price)}"
    work = "a run" if status.needs == "run" else status.needs
    return f"needs {work}{f' ({outlay})' if outlay else ''}: {status.because}."


def _warnings(workspace: Workspace, name: str, need: NeededWork) -> Iterator[str]:
    plan = todays_plan(workspace, name)
    yield from forewarnings(plan)
    yield from levels_without_a_floor(plan)
    looks = need.round and looks_at(workspace, need.round)
    if need.work == "run" and looks and looks.budget is not None and looks.count >= looks.budget:
        yield f"A new run would pass the holdout's budget: {looks}."
    if need.work != "run" and need.round:
        yield from side_notes(workspace, need.round)
    if need.work == "nothing" and need.round:
        for stored in interrupted_rounds(workspace, name)[:1]:
            if stored.plan.created > need.round.plan.created:
                yield f"The later round {stored.id} is unfinished: `bench run {name} --resume`."


def side_notes(workspace: Workspace, stored: StoredRound) -> list[Note]:
    name = workspace.ledger.name_today(stored.experiment)
    changes = side_changes_since(workspace, stored, name)
    return [side_files_changed(stored.id, name, in_words(changes))] if changes else []


@note
def side_files_changed(round: str, experiment: str, changes: str) -> str:
    return (
        f"Since {round}, {changes}. That starts no run by itself. If it affects the results, "
        f"record a new round of {experiment}."
    )


def _expected(
    workspace: Workspace, name: str, need: NeededWork
) -> tuple[float | None, float | None]:
    """One pass over the items in the last round like it, times the passes that are to be done."""
    if need.work in ("nothing", "reanalysis"):
        return 0, 0
    like = workspace.ledger.newest(name, lambda stored: not stored.derived_from)
    with suppress(BenchError):
        if need.work == "regrading" and need.round:
            if graded_as_today(workspace, need.round):
                return 0, 0
            grading = total(record.spent_on_grading for record in need.round.run_records())
            return dollars(need.round.plan.declaration, grading), None
        passes = _passes(todays_plan(workspace, name).schedule)
        if need.work == "resuming" and need.round:
            finished = need.round.finished_runs()
            passes = _passes(need.round.plan.schedule) - _passes(finished)
            like = need.round if finished else like
        if like:
            cost, seconds = _of_one_pass(workspace, like)
            return cost and cost * passes, seconds and seconds * passes
    return None, None


def _passes(runs: Iterable[PlannedRun]) -> float:
    return sum(len(run.repeats) for run in runs)


def _of_one_pass(workspace: Workspace, stored: StoredRound) -> tuple[float | None, float | None]:
    """A round that stopped early made only a part of each. The next one may not stop."""

    def compute() -> bytes:
        records = stored.run_records()
        stop = records[0].stop
        passes = _passes(stored.finished_runs()) * (stop.share if stop else 1)
        whole = dollars(stored.plan.declaration, round_spending(stored)), _seconds_covered(records)
        return json.dumps([each and each / passes for each in whole]).encode()

    cost, seconds = json.loads(workspace.cache.recall("pass", stored.hash_files(), compute))
    return cost, seconds


def _seconds_covered(records: Iterable[RunRecord]) -> float | None:
    """Runs overlap where they take turns, shard by shard or fifth by fifth."""
    spans = sorted((r.started, r.finished) for r in records if r.started and r.finished)
    seconds, reached = 0.0, None
    for start, end in spans:
        since = max(start, reached or start)
        reached = max(since, end)
        seconds += (reached - since).total_seconds()
    return seconds if spans else None
