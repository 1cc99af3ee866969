"""Adds up what runs and rounds spent: their costs, and whatever `budget` limits."""

from collections.abc import Collection, Iterable, Mapping

from benchledger.ledger.store import Ledger
from benchledger.ledger.stored import StoredRound
from benchledger.plans.schedule import PlannedRun
from benchledger.spec.experiment import COST, Experiment

ROUNDING = 1e-9
_BARE_COST = "cost"

Spending = dict[str, float]
"""Amounts by metric. A metric that was never measured is absent, not zero."""
Prices = Mapping[int, float]
"""Dollars by a run's position. A run whose cost is unknown is absent."""


def total(parts: Iterable[Mapping[str, float]]) -> Spending:
    sums: Spending = {}
    for part in parts:
        for metric, amount in part.items():
            sums[metric] = sums.get(metric, 0) + amount
    return sums


def run_spending(stored: StoredRound, run: PlannedRun, metrics: Iterable[str] = ()) -> Spending:
    """Add up what a run spent, also on `metrics` that its round did not count as spending."""
    experiment, record = stored.plan.declaration, stored.run_record(run)
    spent = dict(record.spent)
    if stored.plan.derived_from or stored.plan.top_up:  # Another round paid for some answers.
        return spent
    if (cost := record.harness.usage.cost_usd) is not None:
        spent.setdefault(COST, cost)
    wanted = {*experiment.spending_metrics, *metrics} & experiment.number_columns.keys()
    if unrecorded := sorted(wanted - spent.keys()):
        trials = stored.run(run).trials
        spent |= {name: float(trials[name].sum()) for name in unrecorded if trials[name].count()}
    return spent


def round_spending(stored: StoredRound, metrics: Collection[str] = ()) -> Spending:
    return total(run_spending(stored, run, metrics) for run in stored.finished_runs())


def dollars(experiment: Experiment, spent: Mapping[str, float]) -> float | None:
    amounts = [amount for metric, amount in spent.items() if experiment.is_in_dollars(metric)]
    return sum(amounts) if amounts else None


def answers_cost(ledger: Ledger, stored: StoredRound, position: int) -> Spending:
    """Give what a run's answers cost when they were produced, without their grading."""
    source, run = stored, stored.plan.schedule[position - 1]
    if stored.derived_from:
        if not (measured := ledger.measured_runs(stored)):
            return {}
        source, run = measured[position - 1]
    record, metrics = source.run_record(run), stored.plan.declaration.spending_metrics
    grading = {metric: -amount for metric, amount in record.spent_on_grading.items()}
    return total([run_spending(source, run, [*metrics, _BARE_COST]), record.spent_earlier, grading])


def run_prices(ledger: Ledger, stored: StoredRound) -> Prices:
    """Price each run at what its answers cost originally, plus its own grading."""
    prices = {}
    for run in stored.finished_runs():
        answers = answers_cost(ledger, stored, run.position)
        spent = total([answers, stored.run_record(run).spent_on_grading])
        price = dollars(stored.plan.declaration, spent)
        if (price := spent.get(_BARE_COST) if price is None else price) is not None:
            prices[run.position] = price
    return prices


def paid(spent: Mapping[str, float]) -> Spending:
    """Drop the amounts that are zero, such as a derived round's answers."""
    return {metric: amount for metric, amount in spent.items() if abs(amount) > ROUNDING}


def is_over(spent: Mapping[str, float], metric: str, limit: float) -> bool:
    return spent.get(metric, 0) > limit * (1 + ROUNDING)


def spending_text(experiment: Experiment, spent: Mapping[str, float]) -> str:
    """Write the amounts in words, such as "$1.20 and 31,000 tokens"."""
    return " and ".join(_amount(experiment, metric, spent[metric]) for metric in spent)


def _amount(experiment: Experiment, metric: str, amount: float) -> str:
    digits = f"{amount:.3g}" if 0 < amount < 0.1 else f"{amount:,.2f}"
    if experiment.is_in_dollars(metric):
        return f"${digits}" if metric in (COST, _BARE_COST) else f"${digits} of {metric}"
    return f"{digits.removesuffix('.00')} {metric}"
