"""Works out what each experiment needs, why, and at what cost, for `bench status`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pydantic import SkipValidation

from benchledger.core.errors import BenchError
from benchledger.core.notices import Note
from benchledger.core.text import counted, joined, some_of
from benchledger.history.looks import looks_at
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace, side_changes_since
from benchledger.plans.forewarnings import forewarnings, levels_without_a_floor
from benchledger.plans.freeze import todays_plan
from benchledger.plans.identity import in_words
from benchledger.report.layout import Line, Section
from benchledger.report.power import duration
from benchledger.report.prices import Price, price_of_need, unconfirmed_runs
from benchledger.runner.interrupted import against_resuming, how_far, interrupted_rounds
from benchledger.runner.staleness import NeededWork, Work, never_automatic

_COMMANDS = {
    "pinning": "bench pin",
    "reanalysis": "bench reanalyse {}",
    "regrading": "bench regrade {}",
    "resuming": "bench run {} --resume",
    "top-up": "bench run {} --top-up",
    "run": "bench run {}",
}


class Status(Price):
    """The work that one experiment needs, with the reason and the price."""

    name: str
    needs: Work
    because: str
    command: str | None
    """The command that does the work."""
    automatic: bool
    """`dvc repro` would do the work."""
    warnings: SkipValidation[tuple[str, ...]]
    """What the gate will refuse about the current plan, and other things to know."""


def status_of(workspace: Workspace, name: str, need: NeededWork) -> Status:
    cause, price = never_automatic(workspace, name), Price()
    command = _COMMANDS.get(need.work, "").format(name) or None
    if cause == "import-only" and need.work == "run":
        command = f"bench import {name} FILE..."
    with suppress(BenchError):  # The gate reports a damaged round.
        price = price_of_need(workspace, name, need)
    is_paid_for = need.work not in ("nothing", "pinning") and not (cause or need.is_optional)
    return Status(
        name=name,
        needs=need.work,
        because=need.because,
        command=command,
        automatic=need.work == "reanalysis" or is_paid_for,
        warnings=() if cause == "import-only" else tuple(_warnings(workspace, name, need)),
        **vars(price),
    )


def _warnings(workspace: Workspace, name: str, need: NeededWork) -> Iterator[str]:
    plan, last = todays_plan(workspace, name), need.round
    yield from (*forewarnings(plan), *levels_without_a_floor(plan))
    looks = looks_at(workspace, last) if last and need.work == "run" else None
    if looks and looks.budget is not None and looks.count >= looks.budget:
        yield f"A new run would pass the holdout's budget: {looks}."
    if last and need.work != "run":
        yield from side_notes(workspace, last)
    if last and need.work == "nothing":
        with suppress(BenchError):  # The gate reports a broken round.
            if any(result.verdict == "invalid" for result in last.recorded.results):
                yield f"The gate refuses the invalid results of {last.id}. Record a new round."
    if last and need.work == "nothing" and (arms := unconfirmed_runs(last)):
        yield (
            f"The wins of {some_of(arms[:-1])} are unconfirmed. "
            f"`bench run {name} --top-up` confirms them with {counted(len(arms), 'run')} or more."
        )
    for stored in interrupted_rounds(workspace, name)[:1]:
        if need.work != "resuming" and (last is None or stored.plan.created > last.plan.created):
            changes = in_words(against_resuming(workspace, stored))
            undo = f"Since then {changes}. If you undo that, " if changes else ""
            yield f"{how_far(workspace, stored)}. {undo}`bench run {name} --resume` continues it."


def side_notes(workspace: Workspace, stored: StoredRound) -> list[Note]:
    """Note any change since the round to files that start no run, such as lock files."""
    name = workspace.ledger.name_today(stored.experiment)
    changes = in_words(side_changes_since(workspace, stored, name))
    text = (
        f"Since {stored.id}, {changes}. That starts no run by itself. If it affects the results, "
        f"record a new round of {name}."
    )
    fields = {"round": stored.id, "experiment": name, "changes": changes}
    return [Note(text, "side-files-changed", fields)] if changes else []


def total_cost(found: Sequence[Status]) -> float:
    """Add up the known costs, leaving out the runs that may be needed to confirm a result."""
    return sum(status.cost or 0.0 for status in found)


def status_sections(found: Sequence[Status]) -> list[Section]:
    """List the work that is needed, then each shared warning once, then the total price."""
    having: dict[str, dict[str, Note]] = {}
    for status in found:
        for note in (each for each in status.warnings if isinstance(each, Note)):
            having.setdefault(note.code, {}).setdefault(status.name, note)
    shared = {code: notes for code, notes in having.items() if len(notes) > 1}
    lines = [] if found else [Line("bench.yaml declares no experiment.")]
    for status in sorted(found, key=lambda status: status.needs == "nothing"):
        is_needed = status.needs != "nothing"
        text, tone = (need_text(status), "warn") if is_needed else ("up to date", None)
        own = [warning for warning in status.warnings if Note.of(warning).code not in shared]
        details = [*(_next_steps(status) if is_needed else ()), *own]
        lines += [Line(text, f"{status.name}:", tone), *(Line(d, nested=True) for d in details)]
    for notes in shared.values():
        (name, note), *others = notes.items()
        also = f"Similarly for {some_of(dict(others))}: `bench status EXPERIMENT` has the details."
        lines.append(Line(f"{note} {also}", f"Warning for {name}:"))
    if len(needed := [status for status in found if status.needs != "nothing"]) > 1:
        lines.append(Line(_total_text(needed), "In all:"))
    return [Section("", lines)]


def _next_steps(status: Status) -> Iterator[str]:
    yield f"Next: {'`dvc repro` or ' if status.automatic else ''}`{status.command}`."
    if status.confirming_runs:
        price = f" (${status.confirming_cost:,.2f})" if status.confirming_cost else ""
        runs = counted(status.confirming_runs, "run")
        yield f"Confirming a result could add up to {runs}{price}."


def _total_text(needed: Sequence[Status]) -> str:
    unknown = [status.name for status in needed if status.cost is None]
    if len(unknown) == len(needed):
        return "the price is unknown, because no earlier round recorded a cost."
    total, automatic = total_cost(needed), total_cost([s for s in needed if s.automatic])
    text = f"about ${total:,.2f}"
    if confirming := sum(status.confirming_cost or 0.0 for status in needed):
        text += f", and up to ${confirming:,.2f} more to confirm results"
    if automatic < total:
        text += f". Of that, `dvc repro` would spend about ${automatic:,.2f}"
    return f"{text}. The price of {some_of(unknown)} is unknown." if unknown else f"{text}."


def need_text(status: Status) -> str:
    """Describe the work, as in `needs a run (about $1.20 and 4 min): the model changed.`"""
    cost = f"${status.cost:,.2f}" if status.cost else None
    price = joined(" and ", cost, duration(status.seconds) if status.seconds else None)
    details = price and f"about {price}"
    if status.needs == "top-up" and status.answers:
        details = joined(", ", counted(status.answers, "answer"), details)
    elif status.needs in ("reanalysis", "top-up") and status.cost == 0:
        details = "free"
    work = f"a {status.needs}" if status.needs in ("run", "top-up") else status.needs
    return f"needs {work}{details and f' ({details})'}: {status.because}."
