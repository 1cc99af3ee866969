"""The one loop that adds runs to a round, and the policies that say which answers it needs next.

A policy is a generator. It yields what it wants, and when it is resumed the course holds those
answers, so it can look at them before it asks for more.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from benchledger.analysis.analyse import analyse
from benchledger.analysis.confirming import confirming_runs, to_confirm
from benchledger.analysis.stopping import fifths_of, stop_after
from benchledger.ledger.records import Stop
from benchledger.ledger.round import Round, revealed_items, to_runs
from benchledger.plans.schedule import PlannedRun
from benchledger.runner.executions import Wanted
from benchledger.runner.preparation import Prepared
from benchledger.runner.runs import FinishedRun

Buy = Callable[[Wanted], Iterable[FinishedRun]]
"""Gets whichever of the wanted answers are missing, and gives each run as soon as it has them."""
Policy = Callable[["Course"], Iterator[Wanted]]


class Course:
    """The runs of one round so far."""

    def __init__(
        self, prepared: Prepared, buy: Buy, keep: Callable[[FinishedRun], None] = lambda _: None
    ) -> None:
        """`keep` is given each run once no policy will add items to it."""
        self.plan = prepared.plan
        self.stop: Stop | None = None
        self.runs: dict[int, FinishedRun] = {}
        """By position."""
        self._prepared = prepared
        self._buy = buy
        self._keep = keep

    def follow(self, *policies: Policy) -> None:
        """Buy what each policy asks for, one policy after another."""
        asked = (wanted for policy in policies for wanted in policy(self))
        for wanted in self._all_together(asked) if self.plan.declaration.pairwise else asked:
            for run in self._buy(wanted):
                place = {
                    "stop": self.stop,
                    "step": self.plan.schedule[run.record.position - 1].step,
                }
                run = replace(run, record=run.record.model_copy(update=place))
                if wanted.is_final:
                    self._keep(run)
                self.runs[run.record.position] = replace(run, outputs=[])

    def _all_together(self, asked: Iterable[Wanted]) -> Iterator[Wanted]:
        """Keep a sitting's runs open to the end, since a new run changes its opponents' scores."""
        sittings: dict[int, Wanted] = {}
        for wanted in asked:
            for source in dict.fromkeys(run.source for run in wanted.runs):
                runs = tuple(run for run in self.plan.schedule if run.source == source)
                sittings[source] = replace(wanted, runs=runs, is_final=False)
                yield sittings[source]
        yield from (replace(wanted, is_final=True) for wanted in sittings.values())

    def adding(self, runs: Sequence[PlannedRun]) -> Wanted:
        """Put more runs at the end of the schedule, and ask for their answers."""
        self.plan = self.plan.with_runs([*self.plan.schedule, *runs])
        return Wanted(tuple(runs), self.needed_items)

    @property
    def fifths(self) -> list[list[str]]:
        """The items that are due by each check of `stop: early`."""
        return list(accumulate(fifths_of(list(self._prepared.lines))))

    @property
    def needed_items(self) -> list[str] | None:
        """The items up to the point where the round stopped early. None stands for all."""
        return self.fifths[self.stop.check - 1] if self.stop else None

    @property
    def round(self) -> Round:
        """The round so far, in memory."""
        experiment, dataset = self.plan.declaration, self._prepared.items
        runs = [(run.record, run.trials) for _, run in sorted(self.runs.items())]
        items = dataset.table if dataset else revealed_items(experiment, [t for _, t in runs])
        return Round(self.plan, items, to_runs(experiment, items, runs))


def until_settled(course: Course) -> Iterator[Wanted]:
    """With `stop: early`, give every run a fifth of the items at a time until a check ends it."""
    for check, items in enumerate(course.fifths if course.plan.declaration.stop else (), 1):
        if course.stop is None:
            yield Wanted(course.plan.schedule, items, is_final=False)
            course.stop = stop_after(course.round, check)


def as_planned(course: Course) -> Iterator[Wanted]:
    """Finish every run of the schedule."""
    yield Wanted(course.plan.schedule, course.needed_items)


def confirming(course: Course) -> Iterator[Wanted]:
    """Run the arms of the results that hold again, for at most two steps."""
    chosen: set[str] = set()
    for is_last in (False, True) if course.plan.confirms else ():
        results = analyse(course.round).results
        # Chosen once, or a failed confirmation would pass the chance on to the next arm.
        chosen = chosen or to_confirm(course.plan, results)
        held = [result for result in results if result.id in chosen]
        if not (runs := confirming_runs(course.plan, held, is_last=is_last)):
            return
        yield course.adding(runs)


WHOLE_ROUND: tuple[Policy, ...] = (until_settled, as_planned, confirming)
