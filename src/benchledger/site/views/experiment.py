"""An experiment's rounds, newest first, and its history."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from benchledger.core import numbers
from benchledger.core.errors import BenchError
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.history.series import (
    Step,
    changes_between,
    commit_of,
    standing_rounds,
    steps_of,
    why_incomparable,
)
from benchledger.history.siblings import quantity
from benchledger.ledger.workspace import Workspace
from benchledger.report.charts.chart import Plot
from benchledger.report.charts.plots import Moment, history
from benchledger.report.result_view import ResultView
from benchledger.site import addresses
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.round_figures import RoundFigures
from benchledger.site.views.site import Site
from benchledger.spec.roles import Role
from benchledger.stats.steps import FEWEST_POINTS

ROUNDS_A_PAGE = 50
_ROUNDS_IN_A_HISTORY = 100
_MOST_STEP_HISTORIES = 4


@dataclass(frozen=True)
class RoundRow:
    """One round in its experiment's table. Nothing else of it stays in memory."""

    id: str
    place: int
    measured: datetime
    commit: str
    status: str | None
    derivation: str | None
    """How it was derived from another round, such as `regraded`."""
    number: ResultView | None
    changed: str | None
    """What makes it incomparable with the round before."""
    series: int | None
    """The same for neighbouring rounds that are comparable. None if it is in no series, because it
    is withdrawn, damaged, or was analysed again."""
    new_model: str
    """The model's new name, if it changed in this round."""
    stepped: Mapping[str, ResultView]
    """Its levels that have a step somewhere in the history, by their quantity."""


@dataclass(frozen=True)
class StepView:
    """A lasting move of one arm's main metric."""

    experiment: str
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
        """`round_ids` is in the order of measurement."""
        self._site = site
        self._ids = round_ids
        self.name = name
        declared = site.workspace.config.experiments.get(name)
        self.label = (declared and declared.label) or name
        self.count = len(round_ids)
        self.is_only_previewed = name not in site.disclosure.chosen_experiments
        self.address = addresses.experiment(name)
        self.lines: list[RoundRow] = []
        self._last_standing: PublishedRound | None = None
        self._series_count = 1
        self._last_models: dict[tuple[str, str], str] = {}

    @property
    def former_names(self) -> dict[str, int]:
        """The experiment's earlier names, each with the number of rounds recorded under it."""
        names = Counter(round_id.partition("/")[0] for round_id in self._ids)
        return {name: count for name, count in names.items() if name != self.name}

    @property
    def former_addresses(self) -> list[str]:
        """The pages of its earlier names, which are kept so that old links still work."""
        return [
            addresses.experiment(name, page + 1)
            for name, count in self.former_names.items()
            for page in range(math.ceil(count / ROUNDS_A_PAGE))
        ]

    @cached_property
    def _standing(self) -> set[str]:
        """The rounds that are whole, not withdrawn, and not replaced by a later analysis."""
        try:
            return {each.id for each in standing_rounds(self._site.workspace, self.name)}
        except BenchError:
            return set()

    @cached_property
    def latest(self) -> PublishedRound | None:
        """The newest round that stands and is shown."""
        ids = sorted(self._ids, key=self._standing.__contains__)
        newest_first = map(self._site.round, reversed(ids))
        return next((published for published in newest_first if published.status is None), None)

    @property
    def question(self) -> str | None:
        if declared := self._site.workspace.config.experiments.get(self.name):
            return declared.question
        return self.latest.question if self.latest else None

    @cached_property
    def headline(self) -> ResultView | None:
        """The latest round's result for what was cited last, or else that round's own headline."""
        if (latest := self.latest) is None:
            return None
        cited = (name for name in reversed(self._ids) if self._site.disclosure.is_cited(name))
        last_cited = next((each.headline for each in map(self._site.round, cited)), None)
        return latest.counterpart(last_cited) or latest.headline

    @property
    def crossing(self) -> str:
        """Says where the headline's arms cross, if they do."""
        latest, main = self.latest, self.headline
        curves = latest and main and RoundFigures(latest, [main.result.metric], main).crossing
        return curves.crossing if curves else ""

    def add(self, published: PublishedRound) -> None:
        """Call this with each of its rounds in turn."""
        changed, moved, stands = None, [], published.id in self._standing and not published.fault
        if stands:
            models, before = _models(published), self._last_standing
            moved = [new for key, new in models.items() if self._last_models.get(key, new) != new]
            if before:
                changed = _change(self._site.workspace, before, published, new_model=bool(moved))
            self._last_standing, self._last_models = published, self._last_models | models
            self._series_count += bool(changed)
        wanted = {quantity(step.level.result) for step in self.steps}
        quantities = ((quantity(n.result), n) for n in published.numbers.values() if wanted)
        plan, privacy = published.plan, None if published.fault else published.privacy
        line = RoundRow(
            id=published.id,
            place=len(self.lines) + 1,
            measured=self._site.disclosure.date_of(published.id),
            commit=privacy.commit(commit_of(published.stored))[:7] if privacy else "",
            status=published.status,
            derivation=published.made if plan and plan.derived_by else None,
            number=published.counterpart(self.headline) or published.headline,
            changed=changed,
            series=self._series_count if stands else None,
            new_model=", ".join(filter(None, map(privacy.identifier, dict.fromkeys(moved))))
            if privacy
            else "",
            stepped={key: level for key, level in quantities if key in wanted},
        )
        self.lines.append(line)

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
        """If the history has several comparable series, the rounds of each: `1 to 3`."""
        ends: dict[int, list[int]] = {}
        for line in self.lines:
            if line.series:
                ends.setdefault(line.series, [line.place, line.place])[1] = line.place
        spans = {n: f"{a} to {b}" if a < b else "" for n, (a, b) in ends.items()}
        return spans if len(spans) > 1 else {}

    @property
    def steps(self) -> list[StepView]:
        return steps_in(self._site, self.name)

    @property
    def history(self) -> Plot | None:
        if (like := self.headline) is None:
            return None
        return self._plot(like, lambda line: line.number if _are_alike(like, line.number) else None)

    @property
    def step_histories(self) -> list[Plot]:
        """The history of each level that stepped, since a difference may not show the step."""
        levels = {quantity(step.level.result): step.level for step in self.steps}
        levels.pop(quantity(self.headline.result) if self.headline else "", None)
        plots = map(self._plot_of_level, levels.values())
        return [plot for plot in plots if plot and plot.dividers][:_MOST_STEP_HISTORIES]

    def _plot_of_level(self, level: ResultView) -> Plot | None:
        return self._plot(level, lambda line: line.stepped.get(quantity(level.result)))

    def _plot(
        self, like: ResultView, number_of: Callable[[RoundRow], ResultView | None]
    ) -> Plot | None:
        """A round that was analysed again is drawn once, in its newest form and on its own date."""
        steps = {
            step.after: ", ".join(filter(None, [f"step of {step.change}", step.commits]))
            for step in self.steps
            if quantity(step.level.result) == quantity(like.result)
        }
        lines = [line for line in self.lines if line.series or line.status == "withdrawn"]
        moments = [
            Moment(line.measured, number_of(line), line.commit, line.changed, steps.get(line.id))
            for line in lines[-_ROUNDS_IN_A_HISTORY:]
        ]
        is_a_series = sum(moment.value is not None for moment in moments) > 1
        return history(moments, like.result) if is_a_series else None


def steps_in(site: Site, experiment: str) -> list[StepView]:
    """The steps in a public experiment's history, newest first."""

    def find() -> list[StepView]:
        if len(site.disclosure.experiments[experiment]) < FEWEST_POINTS:
            return []
        try:
            found = steps_of(site.workspace, experiment)
        except BenchError:
            return []
        views = (_step(step, site.round(step.after)) for step in reversed(found))
        return [view for view in views if view]

    return site.workspace.once(("steps to show", experiment), find)


def _are_alike(first: ResultView, second: ResultView | None) -> bool:
    """Whether two results measure the same thing on the same scale."""
    if second is None:
        return False
    ours, theirs = first.result, second.result
    is_alike = (ours.scale, ours.unit, ours.range) == (theirs.scale, theirs.unit, theirs.range)
    return is_alike and quantity(ours) == quantity(theirs)


def _step(step: Step, after: PublishedRound) -> StepView | None:
    """Describe a step, or return None if its level is withheld."""
    if (number := after.numbers.get(step.level.id)) is None:
        return None
    level = number.result.model_copy(update={"scale": step.scale})
    values = (numbers.level(level, value) for value in (step.before_value, step.after_value))
    known = filter(None, map(after.privacy.commit, (step.before_commit, step.after_commit)))
    commits = [commit[:7] for commit in known]
    return StepView(
        after.experiment_name,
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
    """Say why two rounds are not comparable, or return None if they are."""
    if before.plan is None or after.plan is None or after.fault:
        return None
    changes = changes_between(workspace, before.stored, after.stored)
    breaking = (change for change in changes if change.ends_comparability)
    names = sorted({"instrument" if c.role is Role.GRADING else "dataset" for c in breaking})[::-1]
    if new_model:
        names.insert(0, "model")
    if not names and why_incomparable(workspace, before.stored, after.stored):
        names.append("judge, machine or conditions")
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
