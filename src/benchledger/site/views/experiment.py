"""An experiment's rounds, newest first, and its history."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from benchledger.core import numbers
from benchledger.core.errors import BenchError
from benchledger.core.hashing import short
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.history.series import Step, changes_between, steps_of, why_incomparable
from benchledger.history.siblings import quantity
from benchledger.ledger.workspace import Workspace
from benchledger.site import addresses
from benchledger.site.figures.plots import Moment, Plot, history
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.results import ResultView
from benchledger.site.views.site import Site
from benchledger.spec.roles import Role
from benchledger.stats.steps import FEWEST_POINTS

ROUNDS_A_PAGE = 50
_ROUNDS_IN_A_HISTORY = 100
_MOST_STEP_HISTORIES = 4


@dataclass(frozen=True)
class RoundRow:
    """All that is kept of a round once its own page is written."""

    id: str
    place: int
    created: datetime | None
    status: str | None
    derivation: str | None
    """Such as `regraded`."""
    number: ResultView | None
    changed: str | None
    """What makes it incomparable with the round before."""
    series: int
    """The same for neighbouring rounds that are comparable, counted from 1."""
    new_model: str
    """Where it changed."""
    stepped: Mapping[str, ResultView]
    """Its levels that have a step somewhere in the history, by their quantity."""


@dataclass(frozen=True)
class StepView:
    """A lasting move of one arm's main metric."""

    before: str
    after: str
    subject: str
    change: str
    values: str
    commits: str
    is_worse: bool | None
    level: ResultView


@dataclass(frozen=True)
class Listing:
    """One page of rounds."""

    address: str
    lines: Sequence[RoundRow]
    newer: str | None
    older: str | None


class ExperimentView:
    def __init__(self, site: Site, name: str, round_ids: Sequence[str]) -> None:
        """`round_ids` is oldest first."""
        self._site = site
        self._ids = round_ids
        self.name = name
        declared = site.workspace.config.experiments.get(name)
        self.label = (declared and declared.label) or name
        self.count = len(round_ids)
        self.address = addresses.experiment(name)
        self.lines: list[RoundRow] = []
        self._last_planned: PublishedRound | None = None
        self._last_models: dict[tuple[str, str], str] = {}

    @property
    def former_names(self) -> dict[str, int]:
        """Each with how many rounds were recorded under it."""
        names = Counter(round_id.partition("/")[0] for round_id in self._ids)
        return {name: count for name, count in names.items() if name != self.name}

    @property
    def former_addresses(self) -> list[str]:
        """A link to a page under a former name must still lead somewhere."""
        return [
            addresses.experiment(name, page + 1)
            for name, count in self.former_names.items()
            for page in range(math.ceil(count / ROUNDS_A_PAGE))
        ]

    @cached_property
    def latest(self) -> PublishedRound | None:
        """The newest round that stands and is shown."""
        ids = list(self._ids)
        with suppress(BenchError):
            # A derived round has its source's place, however late it was made.
            standing = self._site.workspace.ledger.latest(self.name)
            ids += [standing.id] if standing else []
        newest_first = map(self._site.round, reversed(ids))
        return next((published for published in newest_first if published.status is None), None)

    @property
    def question(self) -> str | None:
        if declared := self._site.workspace.config.experiments.get(self.name):
            return declared.question
        return self.latest.question if self.latest else None

    @cached_property
    def _followed(self) -> ResultView | None:
        """The result that the history follows."""
        return self.latest.headline if self.latest else None

    def add(self, published: PublishedRound) -> None:
        """Each of its rounds, oldest first."""
        same = (n for n in published.numbers.values() if self._is_followed(n))
        before, plan = self._last_planned, published.plan
        models = _models(published)
        moved = [name for key, name in models.items() if self._last_models.get(key, name) != name]
        workspace = self._site.workspace
        changed = _change(workspace, before, published, new_model=bool(moved)) if before else None
        created = plan.created if plan else None
        number = next(same, published.headline)
        place = len(self.lines) + 1
        series = (self.lines[-1].series if self.lines else 1) + bool(changed)
        status, derivation = published.status, published.made if plan and plan.derived_by else None
        model = ", ".join(filter(None, map(published.privacy.identifier, dict.fromkeys(moved))))
        wanted = {quantity(step.level.result) for step in self.steps}
        quantities = ((quantity(n.result), n) for n in published.numbers.values() if wanted)
        stepped = {key: level for key, level in quantities if key in wanted}
        about = (published.id, place, created, status, derivation)
        self.lines.append(RoundRow(*about, number, changed, series, model, stepped))
        if published.fault is None:
            self._last_planned, self._last_models = published, self._last_models | models

    @property
    def listings(self) -> list[Listing]:
        lines = self.lines[::-1]
        starts = range(0, max(1, len(lines)), ROUNDS_A_PAGE)
        pages = [addresses.experiment(self.name, page + 1) for page in range(len(starts))]
        around = [None, *pages, None]
        return [
            Listing(pages[n], lines[start : start + ROUNDS_A_PAGE], around[n], around[n + 2])
            for n, start in enumerate(starts)
        ]

    @cached_property
    def series(self) -> dict[int, str]:
        """The rounds of each, where there are several: `1 to 3`."""
        ends: dict[int, list[int]] = {}
        for line in self.lines:
            ends.setdefault(line.series, [line.place, line.place])[1] = line.place
        spans = {n: f"{first} to {last}" * (first < last) for n, (first, last) in ends.items()}
        return spans if len(spans) > 1 else {}

    @cached_property
    def steps(self) -> list[StepView]:
        """Newest first."""
        try:
            found = steps_of(self._site.workspace, self.name) if self.count >= FEWEST_POINTS else []
        except BenchError:
            return []
        views = (_step(step, self._site.round(step.after)) for step in reversed(found))
        return [view for view in views if view]

    @property
    def history(self) -> Plot | None:
        lines = self.lines[-_ROUNDS_IN_A_HISTORY:]
        shown = (
            line.number if line.number and self._is_followed(line.number) else None
            for line in lines
        )
        return self._plot(self._followed, lines, shown) if self._followed else None

    @property
    def step_histories(self) -> list[Plot]:
        """A step is one arm's, and its difference from another may not show it."""
        drawn = self._followed and quantity(self._followed.result)
        levels = {quantity(step.level.result): step.level for step in self.steps}
        lines = self.lines[-_ROUNDS_IN_A_HISTORY:]
        plots = (
            self._plot(level, lines, (line.stepped.get(key) for line in lines))
            for key, level in levels.items()
            if key != drawn
        )
        return [plot for plot in plots if plot and plot.dividers][:_MOST_STEP_HISTORIES]

    def _plot(
        self, like: ResultView, lines: Sequence[RoundRow], shown: Iterable[ResultView | None]
    ) -> Plot | None:
        own = (step for step in self.steps if quantity(step.level.result) == quantity(like.result))
        steps = {step.after: f"step of {step.change}" for step in own}
        moments = [
            Moment(line.place, number, line.changed, steps.get(line.id))
            for line, number in zip(lines, shown, strict=True)
        ]
        is_a_series = sum(moment.value is not None for moment in moments) > 1
        return history(moments, like.result) if is_a_series else None

    def _is_followed(self, number: ResultView) -> bool:
        if self._followed is None:
            return False
        ours, theirs = self._followed.result, number.result
        is_alike = (ours.scale, ours.unit, ours.range) == (theirs.scale, theirs.unit, theirs.range)
        return is_alike and quantity(ours) == quantity(theirs)


def _step(step: Step, after: PublishedRound) -> StepView | None:
    """None where its level is withheld."""
    if (number := after.numbers.get(step.level.id)) is None:
        return None
    level = number.result.model_copy(update={"scale": step.scale})
    values = (numbers.level(level, value) for value in (step.before_value, step.after_value))
    commits = [
        short(c) for c in map(after.privacy.version, (step.before_commit, step.after_commit)) if c
    ]
    return StepView(
        step.before,
        step.after,
        number.subject,
        numbers.change(level, step.delta),
        " → ".join(values),
        "..".join(commits) if len(commits) == 2 else "",
        step.is_worse,
        number,
    )


def _change(
    workspace: Workspace, before: PublishedRound, after: PublishedRound, *, new_model: bool
) -> str | None:
    """What makes the two incomparable."""
    if before.plan is None or after.plan is None or after.fault:
        return None
    changes = changes_between(workspace, before.stored, after.stored)
    breaking = (change for change in changes if change.ends_comparability)
    names = sorted({"instrument" if c.role is Role.GRADING else "dataset" for c in breaking})[::-1]
    if new_model:
        names.insert(0, "model")
    if not names and why_incomparable(workspace, before.stored, after.stored):
        names.append("machine or conditions")
    return f"{' and '.join(names)} changed" if names else None


def _models(published: PublishedRound) -> dict[tuple[str, str], str]:
    """For each arm, where it is known: the model's name, and what that resolved to."""
    if published.fault:
        return {}
    stored, found = published.stored, dict[tuple[str, str], str]()
    for arm, planned in {run.arm: run for run in stored.plan.schedule}.items():
        run = stored.run_record(planned)
        found |= {(arm, "named"): run.model, (arm, "resolved"): ", ".join(run.resolved_models)}
    return {key: model for key, model in found.items() if model not in ("", UNKNOWN_MODEL)}
