"""Estimates the cost and time of the work that an experiment needs, from its earlier rounds."""

from collections import Counter
from collections.abc import Iterable, Mapping

from benchledger.analysis.confirming import unconfirmed_wins
from benchledger.core.record import Record
from benchledger.ledger.spending import dollars, run_prices, total
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.forewarnings import possible_confirming_runs
from benchledger.plans.freeze import todays_plan
from benchledger.plans.schedule import PlannedRun
from benchledger.runner.interrupted import waiting_answers
from benchledger.runner.staleness import NeededWork, todays_items


class Price(Record):
    """None means unknown."""

    cost: float | None = None
    """In dollars."""
    seconds: float | None = None
    answers: int | None = None
    """How many answers are missing. It is also None if the work buys no answers."""
    confirming_cost: float | None = None
    """The most that the runs which confirm a result could add, in dollars."""
    confirming_runs: int = 0


def price_of_need(workspace: Workspace, name: str, need: NeededWork) -> Price:
    last, grading = need.round, None
    if last and need.work in ("regrading", "top-up") and not workspace.graded_as_today(last):
        spent = total(record.spent_on_grading for record in last.run_records())
        grading = dollars(last.plan.declaration, spent)
        if need.work == "regrading":
            return Price(cost=grading)
    if need.work not in ("run", "top-up", "resuming"):
        return Price(cost=0, seconds=0)
    like = workspace.ledger.newest(name, lambda _: True)
    if need.work == "resuming" and last and last.finished_runs():
        like = last
    missing, confirming, per_run = _missing_answers(workspace, name, need, like)
    answers = round(sum(missing.values())) if like or need.work == "resuming" else None
    price = Price(answers=answers, confirming_runs=len(confirming))
    if like is None:
        return price
    cost = _cost(workspace, like, missing) if answers else 0.0
    extra = {arm: runs * per_run for arm, runs in Counter(confirming).items()}
    return price.replace(
        cost=None if cost is None else cost + (grading or 0.0),
        seconds=_seconds(workspace, like, sum(missing.values())) if answers else 0.0,
        confirming_cost=_cost(workspace, like, extra) if extra else None,
    )


def _missing_answers(
    workspace: Workspace, name: str, need: NeededWork, like: StoredRound | None
) -> tuple[Mapping[str, float], list[str], float]:
    """Return each arm's missing answers, the runs that confirming may add, and a run's answers."""
    plan, last = todays_plan(workspace, name), need.round
    repeats = len(plan.schedule[0].repeats)
    if need.work == "resuming" and last:
        return _left_to_do(workspace, last), [], 0
    if need.is_optional and last:
        arms, each = unconfirmed_runs(last), _items_attempted(last) * repeats
        return dict.fromkeys(arms, each), arms, each
    items = len(todays_items(workspace, name, like) or like.item_ids()) if like else 0
    if need.work == "top-up" and (shortfall := need.shortfall):
        plan, missing = shortfall.planned(plan), shortfall.missing_answers(items)
    else:
        missing = _answers_in(plan.schedule, items)
    return missing, possible_confirming_runs(plan), items * repeats


def _left_to_do(workspace: Workspace, stored: StoredRound) -> dict[str, float]:
    plan, waiting = stored.plan, waiting_answers(workspace.root, stored)
    lacking = dict.fromkeys(waiting, len(stored.item_ids()) or 1)
    if plan.top_up:
        from benchledger.runner.top_up import kept_runs  # It loads polars.

        kept = kept_runs(workspace, plan, stored.items() if stored.has_items else None)
        lacking |= {n: len(run.missing) for n, run in enumerate(kept, 1)}
    return total(
        {run.arm: max(0, lacking[run.position] * len(run.repeats) - waiting[run.position])}
        for run in plan.schedule
        if run.position in waiting
    )


def unconfirmed_runs(stored: StoredRound) -> list[str]:
    """List the arms that must run again to confirm the round's wins. The baseline is last."""
    results = stored.recorded.results if stored.plan.confirms else ()
    wins = unconfirmed_wins(results, "warn")
    arms = dict.fromkeys(result.arm for result in results if result.id in wins)
    return [*arms, stored.plan.declaration.control] if arms else []


def _cost(workspace: Workspace, like: StoredRound, answers: Mapping[str, float]) -> float | None:
    """Price each arm's answers at its rate in the round `like`, and a new arm's at the average."""

    def compute() -> dict[str, float]:
        prices = run_prices(workspace.ledger, like)
        runs = [run for run in like.finished_runs() if run.position in prices]
        paid = total({run.arm: prices[run.position]} for run in runs)
        bought = _answers_in(runs, _items_attempted(like))
        return {arm: paid[arm] / bought[arm] for arm in paid}

    rates = workspace.cache.recall_json("rates", like.hash_files(), compute)
    usual = sum(rates.values()) / len(rates) if rates else None
    return usual and sum(n * rates.get(arm, usual) for arm, n in answers.items())


def _seconds(workspace: Workspace, like: StoredRound, answers: float) -> float | None:
    """Estimate the time from the pace of `like`. Where runs overlapped, that time counts once."""
    # A top-up's runs span several sittings, so only its first round shows the pace.
    if not (first := workspace.ledger.rounds.get(like.grew_from[0]) if like.grew_from else like):
        return None
    spans = sorted((r.started, r.finished) for r in first.run_records() if r.started and r.finished)
    seconds, reached = 0.0, None
    for start, end in spans:
        since = max(start, reached or start)
        reached = max(since, end)
        seconds += (reached - since).total_seconds()
    done = sum(_answers_in(first.finished_runs(), _items_attempted(first)).values())
    return seconds / done * answers if seconds else None


def _answers_in(runs: Iterable[PlannedRun], items: float) -> dict[str, float]:
    return total({run.arm: len(run.repeats) * items} for run in runs)


def _items_attempted(stored: StoredRound) -> float:
    """Count the items in each run. A round that stopped early attempted only some."""
    stop = next((record.stop for record in stored.run_records()), None)
    return (len(stored.item_ids()) or 1) * (stop.share if stop else 1)
