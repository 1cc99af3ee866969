"""What answers that are still to be bought should cost, judged from those that were."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from benchledger.ledger.records import RunRecord
from benchledger.ledger.spending import run_prices
from benchledger.ledger.stored import StoredRound
from benchledger.ledger.workspace import Workspace
from benchledger.plans.schedule import PlannedRun


class Price(NamedTuple):
    """None is unknown."""

    dollars: float | None
    seconds: float | None


def answers_in(runs: Iterable[PlannedRun], items: float) -> dict[str, float]:
    """Count each arm's answers, if the runs attempt that many items."""
    passes = Counter(run.arm for run in runs for _ in run.repeats)
    return {arm: n * items for arm, n in passes.items()}


def price_of(workspace: Workspace, like: StoredRound, answers: Mapping[str, float]) -> Price:
    """Price each arm's answers at its rate in the round `like`, and a new arm's at the average."""
    rates = _rates(workspace, like)
    usual = sum(rates.values()) / len(rates) if rates else None
    dollars = usual and sum(n * rates.get(arm, usual) for arm, n in answers.items())
    # The runs of a top-up span several sittings, so only its first round can show the pace.
    first = workspace.ledger.rounds.get(like.grew_from[0]) if like.grew_from else like
    seconds = first and _seconds_covered(first.run_records())
    if not (first and seconds):
        return Price(dollars, None)
    done = sum(answers_in(first.finished_runs(), items_attempted(first)).values())
    return Price(dollars, seconds / done * sum(answers.values()))


def items_attempted(stored: StoredRound) -> float:
    """Count the items of each run. A round that stopped early attempted only some."""
    stop = next((record.stop for record in stored.run_records()), None)
    return (len(stored.item_ids()) or 1) * (stop.share if stop else 1)


def _rates(workspace: Workspace, stored: StoredRound) -> dict[str, float]:
    """Give the dollars that one answer of each arm cost, grading included."""

    def compute() -> bytes:
        prices = run_prices(workspace.ledger, stored)
        runs = [run for run in stored.finished_runs() if run.position in prices]
        paid = {run.arm: sum(prices[r.position] for r in runs if r.arm == run.arm) for run in runs}
        answers = answers_in(runs, items_attempted(stored))
        return json.dumps({arm: paid[arm] / answers[arm] for arm in paid}).encode()

    return dict(json.loads(workspace.cache.recall("rates", stored.hash_files(), compute)))


def _seconds_covered(records: Iterable[RunRecord]) -> float | None:
    """Add up the runs' times, counting once the time in which runs overlapped."""
    spans = sorted((r.started, r.finished) for r in records if r.started and r.finished)
    seconds, reached = 0.0, None
    for start, end in spans:
        since = max(start, reached or start)
        reached = max(since, end)
        seconds += (reached - since).total_seconds()
    return seconds if spans else None
