"""`bench status`: what each experiment needs, why, and what that is likely to cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from pydantic import SkipValidation

from benchledger.analysis.confirming import unconfirmed_wins
from benchledger.core.errors import BenchError
from benchledger.core.notices import Note, note
from benchledger.core.numbers import counted
from benchledger.core.record import Record
from benchledger.core.text import some_of
from benchledger.history.looks import looks_at
from benchledger.ledger.side_files import side_changes_since
from benchledger.ledger.spending import dollars, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.forewarnings import (
    forewarnings,
    levels_without_a_floor,
    possible_confirming_runs,
)
from benchledger.plans.freeze import todays_plan
from benchledger.plans.identity import in_words
from benchledger.report.layout import Line, Section
from benchledger.report.power import duration
from benchledger.report.prices import answers_in, items_attempted, price_of
from benchledger.runner.interrupted import (
    against_resuming,
    how_far,
    interrupted_rounds,
    waiting_answers,
)
from benchledger.runner.staleness import NeededWork, Work, need_of, never_automatic, todays_items

_COMMANDS = {
    "pinning": "bench pin",
    "reanalysis": "bench reanalyse {}",
    "regrading": "bench regrade {}",
    "resuming": "bench run {} --resume",
    "top-up": "bench run {} --top-up",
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
    answers: int | None = None
    """How many answers are missing. None is unknown, or means that none are bought."""
    confirming_cost: float | None = None
    """The most that the runs which confirm a result could add, in dollars."""
    confirming_runs: int = 0
    command: str | None
    """What does it."""
    automatic: bool
    """`dvc repro` would do it."""
    warnings: SkipValidation[tuple[str, ...]]
    """What the gate will refuse about today's plan."""


def statuses(workspace: Workspace, name: str | None = None) -> list[Status]:
    names = [name] if name else list(workspace.config.experiments)
    return [status_of(workspace, each, need_of(workspace, each)) for each in names]


def status_of(workspace: Workspace, name: str, need: NeededWork) -> Status:
    cause = never_automatic(workspace, name)
    command = _COMMANDS.get(need.work, "").format(name) or None
    if cause == "import-only" and need.work == "run":
        command = f"bench import {name} FILE..."
    outlay: dict[str, Any] = {"cost": None, "seconds": None}
    with suppress(BenchError):  # A broken round is the gate's to report.
        outlay = _outlay(workspace, name, need)
    is_paid_for = need.work not in ("nothing", "pinning") and not (cause or need.is_optional)
    return Status(
        name=name,
        needs=need.work,
        because=need.because,
        command=command,
        automatic=need.work == "reanalysis" or is_paid_for,
        warnings=() if cause == "import-only" else tuple(_warnings(workspace, name, need)),
        **outlay,
    )


def total_cost(found: Sequence[Status]) -> float:
    """Add up the costs that are known, without those of confirming."""
    return sum(status.cost or 0.0 for status in found)


def status_sections(found: Sequence[Status]) -> list[Section]:
    if not found:
        return [Section("", [Line("bench.yaml declares no experiment.")])]
    lines = []
    about_levels = [s.name for s in found if any(map(_is_about_levels, s.warnings))]
    is_shared = len(about_levels) > 1
    for status in sorted(found, key=lambda status: status.needs == "nothing"):
        if status.needs == "nothing":
            lines.append(Line("up to date", f"{status.name}:"))
        else:
            lines.append(Line(need_text(status), f"{status.name}:", "warn"))
            starter = "`dvc repro` or " if status.automatic else ""
            lines.append(Line(f"Next: {starter}`{status.command}`.", nested=True))
        if status.confirming_runs:
            price = f" (${status.confirming_cost:,.2f})" if status.confirming_cost else ""
            runs = counted(status.confirming_runs, "run")
            lines.append(Line(f"Confirming a result could add up to {runs}{price}.", nested=True))
        own = (each for each in status.warnings if not (is_shared and _is_about_levels(each)))
        lines += [Line(warning, nested=True) for warning in own]
    if is_shared:
        lines.append(
            Line(
                f"Some arms run once in {some_of(about_levels)}. Only their differences can be "
                "cited. `bench status EXPERIMENT` says how to cite their levels."
            )
        )
    if total_cost(found) and sum(status.needs != "nothing" for status in found) > 1:
        lines.append(Line(_total_text(found), "In all:"))
    return [Section("", [*lines])]


def _is_about_levels(warning: str) -> bool:
    return Note.of(warning).code == "levels-without-floor"


def _total_text(found: Sequence[Status]) -> str:
    text = f"about ${total_cost(found):,.2f}"
    if confirming := sum(status.confirming_cost or 0.0 for status in found):
        text += f", and up to ${confirming:,.2f} more to confirm results"
    unknown = [status.name for status in found if status.cost is None]
    return f"{text}. The price of {some_of(unknown)} is unknown." if unknown else f"{text}."


def need_text(status: Status) -> str:
    """Such as "needs a run (about $1.20 and 4 min): `model` was small and is now large."."""
    price = [f"${status.cost:,.2f}"] if status.cost else []
    price += [duration(status.seconds)] if status.seconds else []
    outlay = [f"about {' and '.join(price)}"] if price else []
    if status.needs == "top-up" and status.answers:
        outlay.insert(0, counted(status.answers, "answer"))
    elif status.needs in ("reanalysis", "top-up") and status.cost == 0:
        outlay = ["free"]
    work = f"a {status.needs}" if status.needs in ("run", "top-up") else status.needs
    details = f" ({', '.join(outlay)})" if outlay else ""
    return f"needs {work}{details}: {status.because}."


def _warnings(workspace: Workspace, name: str, need: NeededWork) -> Iterator[str]:
    plan = todays_plan(workspace, name)
    yield from forewarnings(plan)
    yield from levels_without_a_floor(plan)
    looks = need.round and looks_at(workspace, need.round)
    if need.work == "run" and looks and looks.budget is not None and looks.count >= looks.budget:
        yield f"A new run would pass the holdout's budget: {looks}."
    if need.work != "run" and need.round:
        yield from side_notes(workspace, need.round)
    if need.work == "nothing" and need.round and (arms := _unconfirmed_runs(need.round)):
        yield (
            f"The wins of {some_of(arms[:-1])} are unconfirmed. "
            f"`bench run {name} --top-up` confirms them with {counted(len(arms), 'run')} or more."
        )
    if need.work != "resuming":
        yield from _waiting_work(workspace, name, need)


def _waiting_work(workspace: Workspace, name: str, need: NeededWork) -> Iterator[str]:
    """Mention an interrupted round that is newer than the last, and say how to go on with it."""
    for stored in interrupted_rounds(workspace, name)[:1]:
        if need.round is None or stored.plan.created > need.round.plan.created:
            changes = in_words(against_resuming(workspace, stored))
            undo = f"Since then {changes}. If you undo that, " if changes else ""
            yield f"{how_far(workspace, stored)}. {undo}`bench run {name} --resume` goes on."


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


def _outlay(workspace: Workspace, name: str, need: NeededWork) -> dict[str, Any]:
    """Work out the fields of a status that say what the needed work will cost."""
    if need.work in ("nothing", "pinning", "reanalysis"):
        return {"cost": 0, "seconds": 0}
    if need.work == "regrading" and need.round:
        if workspace.graded_as_today(need.round):
            return {"cost": 0, "seconds": 0}
        return {"cost": _cost_of_grading(need.round), "seconds": None}
    like = workspace.ledger.newest(name, lambda _: True)
    if need.work == "resuming" and need.round and need.round.finished_runs():
        like = need.round
    missing, confirming, items = _missing_answers(workspace, name, need, like)
    outlay = {"cost": None, "seconds": None, "confirming_runs": len(confirming)}
    if like or need.work == "resuming":
        outlay["answers"] = round(sum(missing.values()))
    if like is None:
        return outlay
    cost, seconds = price_of(workspace, like, missing) if any(missing.values()) else (0.0, 0.0)
    if need.work == "top-up" and need.round and not workspace.graded_as_today(need.round):
        cost = cost if cost is None else cost + (_cost_of_grading(need.round) or 0.0)
    extra = {arm: runs * items for arm, runs in Counter(confirming).items()}
    return outlay | {
        "cost": cost,
        "seconds": seconds,
        "confirming_cost": price_of(workspace, like, extra).dollars if extra else None,
    }


def _cost_of_grading(stored: StoredRound) -> float | None:
    grading = total(record.spent_on_grading for record in stored.run_records())
    return dollars(stored.plan.declaration, grading)


def _missing_answers(
    workspace: Workspace, name: str, need: NeededWork, like: StoredRound | None
) -> tuple[dict[str, float], list[str], float]:
    """Give each arm's missing answers, the runs that confirming could add, and a run's answers."""
    plan, stored = todays_plan(workspace, name), need.round
    repeats = len(plan.schedule[0].repeats)
    if need.work == "resuming" and stored:
        return _left_to_do(workspace, stored), [], 0
    if need.is_optional and stored:
        arms, each = _unconfirmed_runs(stored), items_attempted(stored) * repeats
        return dict.fromkeys(arms, each), arms, each
    items = len(todays_items(workspace, name, like) or like.item_ids()) if like else 0
    if need.work == "top-up" and (shortfall := need.shortfall):
        plan, missing = shortfall.planned(plan), shortfall.missing_answers(items)
    else:
        missing = answers_in(plan.schedule, items)
    return missing, possible_confirming_runs(plan), items * repeats


def _left_to_do(workspace: Workspace, stored: StoredRound) -> dict[str, float]:
    plan, items = stored.plan, len(stored.item_ids()) or 1
    waiting = waiting_answers(workspace.root, stored)
    lacking = dict.fromkeys(waiting, items)
    if plan.top_up:
        from benchledger.runner.top_up import kept_runs  # It loads polars.

        kept = kept_runs(workspace, plan, stored.items() if stored.has_items else None)
        lacking |= {n: len(run.missing) for n, run in enumerate(kept, 1)}
    return total(
        {run.arm: max(0, lacking[run.position] * len(run.repeats) - waiting[run.position])}
        for run in plan.schedule
        if run.position in waiting
    )


def _unconfirmed_runs(stored: StoredRound) -> list[str]:
    """List the arm of each run that confirming the round's wins begins with, the baseline last."""
    results = stored.recorded.results if stored.plan.confirms else ()
    wins = unconfirmed_wins(results, "warn")
    arms = dict.fromkeys(result.arm for result in results if result.id in wins)
    return [*arms, stored.plan.declaration.control] if arms else []
