"""Counts a round's answers and spending as rows are written, for the progress bar and `budget`."""

from collections import Counter
from collections.abc import Hashable
from pathlib import Path

from benchledger.core.errors import CheckError
from benchledger.ledger.spending import ROUNDING, Spending, paid, spending_text, total
from benchledger.runner.progress import SPENT, Progress
from benchledger.runner.rows_file import Tail
from benchledger.spec.experiment import Experiment


class BudgetError(CheckError):
    """The round has spent its budget, and is not finished."""

    code = "budget-spent"


class Meter:
    def __init__(self, experiment: Experiment, progress: Progress) -> None:
        self.counted: dict[Hashable, tuple[int, Spending]] = {}
        """The items and the spending of each piece of work that has ended."""
        self.paid_earlier: set[Hashable] = set()
        """The pieces of work that earlier tries paid for, and that now cost nothing."""
        self.tails: dict[Path, Tail] = {}
        """The work that is under way, by its `BENCH_OUT`."""
        self.grading_costs: set[str] = set()
        """The metrics that the grader is known to spend. A free grader goes on past the budget."""
        self._experiment, self._progress = experiment, progress
        self._rows_per_item = len(experiment.arms) if experiment.order == "together" else 1
        self._expected: Counter[Hashable] = Counter()
        self._doing = ""

    def expect(self, work: Hashable, items: int) -> None:
        """Add work to the progress bar's total. Work that was expected already counts once."""
        self._expected[work] = max(items, self._expected[work])

    @property
    def spent(self) -> Spending:
        ended = (spent for key, (_, spent) in self.counted.items() if key not in self.paid_earlier)
        return total([*ended, *(tail.spent for tail in self.tails.values())])

    @property
    def left(self) -> Spending:
        """What is left of each budget."""
        spent = self.spent
        return {name: limit - spent.get(name, 0) for name, limit in self._experiment.budget.items()}

    @property
    def _done(self) -> int:
        answering = (tail for tail in self.tails.values() if not tail.is_grader)
        under_way = sum(min(len(tail.items), tail.expected_items) for tail in answering)
        return under_way + sum(items for items, _ in self.counted.values())

    def say(self, doing: str) -> None:
        self._doing = doing
        if spent := paid(self.spent):
            doing += SPENT + spending_text(self._experiment, spent)
        self._progress(doing, self._done, self._expected.total())

    def watch(self) -> None:
        """Report progress, and raise if the budget is spent while a command has more to do."""
        before, tails = (self._done, self.spent), self.tails.values()
        for tail in tails:
            tail.read(self._experiment.spending_metrics)
            self.grading_costs.update(tail.spent if tail.is_grader else ())
        if (self._done, self.spent) != before:
            self.say(self._doing)
        # A command with repeats of its own is not done when every item has a row.
        unfinished = [
            tail.is_grader
            for tail in tails
            if len(tail.items) != tail.expected_items
            or tail.rows > tail.expected_items * self._rows_per_item
        ]
        if unfinished:
            self.require_budget(only_grading=all(unfinished))

    def require_budget(self, *, only_grading: bool = False) -> None:
        spent, experiment = self.spent, self._experiment
        if reached := {
            metric: limit
            for metric, limit in experiment.budget.items()
            if spent.get(metric, 0) >= limit * (1 - ROUNDING)
            and (metric in self.grading_costs or not only_grading)
        }:
            amounts = spending_text(experiment, {metric: spent[metric] for metric in reached})
            done, planned = (n * self._rows_per_item for n in (self._done, self._expected.total()))
            raise BudgetError(
                f"The round has spent {amounts} of its budget of "
                f"{spending_text(experiment, reached)}, with {done:,} of {planned:,} answers.",
                "To go on, raise `budget` in bench.yaml.",
            )
