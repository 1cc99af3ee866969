"""Counts a round's items and spending as rows are written: for the progress bar and `budget`."""

from collections.abc import Collection, Hashable
from pathlib import Path

from benchledger.core.errors import CheckError
from benchledger.ledger.spending import ROUNDING, Spending, paid, spending_text, total
from benchledger.runner.progress import SPENT, Progress
from benchledger.runner.rows_file import Tail
from benchledger.spec.experiment import Experiment


class BudgetError(CheckError):
    """The round has spent its budget, and is not finished."""


class Meter:
    def __init__(self, experiment: Experiment, progress: Progress) -> None:
        self._experiment = experiment
        self._expected: dict[Hashable, int] = {}
        self._progress = progress
        self._doing = ""
        self._said: tuple[str, int] | None = None
        self._counted: dict[Hashable, tuple[int, Spending]] = {}
        self._done = 0
        self._spent: Spending = {}
        self._followed: dict[Path, tuple[Tail, int, bool]] = {}
        self.grading_costs: set[str] = set()
        """The metrics that the grader is known to spend. A free grader goes on past the budget."""

    def expect(self, what: Hashable, items: int) -> None:
        """Add work to the progress bar's total. Work that was expected already counts once."""
        self._expected[what] = max(items, self._expected.get(what, 0))

    @property
    def _planned(self) -> int:
        return sum(self._expected.values())

    def count(self, what: Hashable, items: int, spent: Spending) -> None:
        """Work that has ended. Counting the same again corrects the earlier figures."""
        earlier_items, earlier_spent = self._counted.get(what, (0, {}))
        self._counted[what] = items, spent
        self._done += items - earlier_items
        self._spent = total([self._spent, spent, {k: -v for k, v in earlier_spent.items()}])

    def forget_spending(self) -> None:
        """Count from zero, so that what an earlier command paid is not held against the budget."""
        self._spent = {}

    def has_counted(self, what: Hashable) -> bool:
        return what in self._counted

    def follow(self, out: Path, tail: Tail, items: int, *, grading: bool = False) -> None:
        self._followed[out] = tail, items, grading

    def unfollow(self, out: Path) -> None:
        self._followed.pop(out, None)

    @property
    def spent(self) -> Spending:
        return total([self._spent, *(tail.spent for tail, _, _ in self._followed.values())])

    @property
    def left(self) -> Spending:
        """What is left of each budget."""
        spent = self.spent
        return {name: limit - spent.get(name, 0) for name, limit in self._experiment.budget.items()}

    def say(self, doing: str) -> None:
        self._doing = doing
        self._report()

    def watch(self) -> None:
        """Ends the commands, by raising, when the budget is spent and they have more to do."""
        for tail, _, grading in self._followed.values():
            tail.read()
            self.grading_costs.update(tail.spent if grading else ())
        self._report()
        for tail, items, grading in self._followed.values():
            # With repeats of its own, a command is not done when every item has a row.
            if not (len(tail.items) == items and tail.rows <= items * self._rows_for_an_item):
                self.require_budget(self.grading_costs if grading else None)

    @property
    def _rows_for_an_item(self) -> int:
        return len(self._experiment.arms) if self._experiment.order == "together" else 1

    def require_budget(self, metrics: Collection[str] | None = None) -> None:
        """`metrics`, where it is known, holds the only ones that going on would add to."""
        spent = self.spent
        reached = {
            metric: limit
            for metric, limit in self._experiment.budget.items()
            if spent.get(metric, 0) >= limit * (1 - ROUNDING)
            and (metrics is None or metric in metrics)
        }
        if reached:
            amounts = spending_text(self._experiment, {metric: spent[metric] for metric in reached})
            done, planned = (n * self._rows_for_an_item for n in (self._items_done, self._planned))
            raise BudgetError(
                f"The round has spent {amounts} of its budget of "
                f"{spending_text(self._experiment, reached)}, "
                f"with {done:,} of {planned:,} answers.",
                "To go on, raise `budget` in bench.yaml.",
                code="budget-spent",
            )

    @property
    def _items_done(self) -> int:
        answering = (each for each in self._followed.values() if not each[2])
        return self._done + sum(min(len(tail.items), items) for tail, items, _ in answering)

    def _report(self) -> None:
        spent = paid(self.spent)
        doing = self._doing + (SPENT + spending_text(self._experiment, spent) if spent else "")
        if (now := (doing, self._items_done)) != self._said:
            self._said = now
            self._progress(*now, self._planned)
