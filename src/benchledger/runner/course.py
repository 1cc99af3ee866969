"""The one loop that adds runs to a round, and the policies that say which answers it needs next.

A policy is a generator that yields the answers it wants. When it is resumed, the course holds
those answers, so the policy can analyse them before it asks for more.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate

from benchledger.analysis.analyse import analyse
from benchledger.analysis.confirming import confirming_runs, to_confirm
from benchledger.analysis.stopping import fifths_of, stop_after
from benchledger.ledger.records import Stop
from benchledger.ledger.round import Round
from benchledger.plans.schedule import PlannedRun
from benchledger.runner.executions import Wanted
from benchledger.runner.preparation import Prepared
from benchledger.runner.runs import FinishedRun, round_of


class Course:
    """The runs of one round so far. `buy` gets the answers that a policy wants."""

    def __init__(self, prepared: Prepared, buy: Callable[[Wanted], Iterable[FinishedRun]]) -> None:
        self.plan = prepared.plan
        self.stop: Stop | None = None
        self.runs: dict[int, FinishedRun] = {}
        self._prepared, self._buy = prepared, buy

    def follow(
        self,
        *policies: Callable[["Course"], Iterator[Wanted]],
        keep: Callable[[FinishedRun], None] = lambda _: None,
    ) -> None:
        """Run what each policy asks for, and pass each run to `keep` once it is complete."""
        asked = (wanted for policy in policies for wanted in policy(self))
        for wanted in self._whole_sittings(asked) if self.plan.declaration.pairwise else asked:
            for run in self._buy(wanted):
                position = run.record.position
                run = run.noting(stop=self.stop, step=self.plan.schedule[position - 1].step)
                if wanted.is_final:
                    keep(run)
                self.runs[position] = run._replace(outputs=[])

    def _whole_sittings(self, asked: Iterable[Wanted]) -> Iterator[Wanted]:
        """Keep a sitting's runs open to the end, since a new run changes its opponents' scores."""
        sittings: dict[int, Wanted] = {}
        for wanted in asked:
            for source in dict.fromkeys(run.source for run in wanted.runs):
                runs = tuple(run for run in self.plan.schedule if run.source == source)
                sittings[source] = wanted._replace(runs=runs, is_final=False)
                yield sittings[source]
        yield from (wanted._replace(is_final=True) for wanted in sittings.values())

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
        """The items up to the point where the round stopped early, or None for all."""
        return self.fifths[self.stop.check - 1] if self.stop else None

    @property
    def round(self) -> Round:
        return round_of(self.plan, self._prepared.table, [self.runs[n] for n in sorted(self.runs)])


def as_planned(course: Course) -> Iterator[Wanted]:
    """Make the scheduled runs. With `stop: early`, ask for a fifth of the items at a time."""
    for check, items in enumerate(course.fifths if course.plan.declaration.stop else (), 1):
        if course.stop is None:
            yield Wanted(course.plan.schedule, items, is_final=False)
            course.stop = stop_after(course.round, check)
    yield Wanted(course.plan.schedule, course.needed_items)


def confirming(course: Course) -> Iterator[Wanted]:
    """Rerun the arms whose results held, to confirm them. There are at most two steps."""
    chosen: set[str] = set()
    for is_last in (False, True) if course.plan.confirms else ():
        results = analyse(course.round).results
        # Choose only once, or a failed confirmation would pass the chance on to the next arm.
        chosen = chosen or to_confirm(course.plan, results)
        held = [result for result in results if result.id in chosen]
        if not (runs := confirming_runs(course.plan, held, is_last=is_last)):
            return
        yield course.adding(runs)


WHOLE_ROUND = (as_planned, confirming)
