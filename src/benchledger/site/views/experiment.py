"""Works out an experiment's page: its rounds, newest first, and its history."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from benchledger.core.errors import BenchError
from benchledger.core.result import UNKNOWN_MODEL
from benchledger.history import series
from benchledger.report.charts.chart import Plot
from benchledger.report.charts.plots import Moment, history
from benchledger.report.result_view import ResultView
from benchledger.site import addresses
from benchledger.site.views.figures import RoundFigures
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.site import Site
from benchledger.spec.roles import Role

_ROUNDS_ON_A_PAGE = 50
_ROUNDS_IN_A_HISTORY = 100


@dataclass(kw_only=True)
class RoundRow(Moment):
    """One round in its experiment's table. Nothing else of the round stays in memory."""

    id: str
    place: int
    status: str | None
    derivation: str | None
    """How it was derived from another round, such as `regraded`."""
    new_model: str = ""


class ExperimentView:
    def __init__(self, site: Site, name: str) -> None:
        self._site, self.name, self.round_ids = site, name, site.public.experiments[name]
        declared = site.workspace.config.experiments.get(name)
        self.label, self.address = (declared and declared.label) or name, addresses.experiment(name)
        self.is_only_previewed = name not in site.public.chosen_experiments
        self.former_names = sorted({each.partition("/")[0] for each in self.round_ids} - {name})
        self._standing = set()
        """The rounds that are whole, not withdrawn, and not replaced by a later analysis."""
        with suppress(BenchError):
            self._standing = {each.id for each in series.standing_rounds(site.workspace, name)}
        best_first = map(site.round, sorted(self.round_ids, key=self._standing.__contains__)[::-1])
        self.latest = next((published for published in best_first if not published.status), None)
        self.question = asker.question if (asker := declared or self.latest) else None
        self.steps = site.steps_in(name)
        self._rows: list[RoundRow] = []
        self._last_standing: PublishedRound | None = None
        self._last_models: dict[tuple[str, str], str] = {}

    @cached_property
    def headline(self) -> ResultView | None:
        """The latest round's version of the last cited result, or else that round's headline."""
        if self.latest is None:
            return None
        cited = map(self._site.round, filter(self._site.public.is_cited, reversed(self.round_ids)))
        last_cited = next((published.headline for published in cited), None)
        return self.latest.counterpart(last_cited) or self.latest.headline

    @cached_property
    def crossing(self) -> Plot | None:
        latest, main = self.latest, self.headline
        return RoundFigures(latest, main).crossing if latest and main else None

    def add(self, published: PublishedRound) -> None:
        """Add a row for a round. Call this with each round in turn, oldest first."""
        privacy, stored = published.privacy, published.stored
        row = RoundRow(
            self._site.public.date_of(published.id),
            published.counterpart(self.headline) or published.headline,
            commit="" if published.fault else privacy.commit(series.commit_of(stored))[:7],
            id=published.id,
            place=len(self._rows) + 1,
            status=published.status,
            derivation=published.made if published.plan and published.plan.derived_by else None,
        )
        self._rows.append(row)
        if published.fault or published.id not in self._standing:
            return
        models: dict[tuple[str, str], str] = {}
        for arm, planned in {run.arm: run for run in stored.plan.schedule}.items():
            run = stored.run_record(planned)
            models |= {(arm, "named"): run.model, (arm, "resolved"): ", ".join(run.resolved_models)}
        models = {key: model for key, model in models.items() if model not in ("", UNKNOWN_MODEL)}
        moved = {new: None for key, new in models.items() if self._last_models.get(key, new) != new}
        row.new_model = ", ".join(filter(None, map(privacy.identifier, moved)))
        if before := self._last_standing:
            pair = self._site.workspace, before.stored, stored
            roles = {c.role for c in series.changes_between(*pair) if c.ends_comparability}
            names = ["model"] if moved else []
            names += ["instrument"] if Role.GRADING in roles else []
            names += ["dataset"] if roles - {Role.GRADING} else []
            if not names and series.why_incomparable(*pair):
                names = ["judge, machine or conditions"]
            row.changed = f"{' and '.join(names)} changed" if names else None
        self._last_standing, self._last_models = published, self._last_models | models

    @property
    def pages(self) -> list[list[RoundRow]]:
        """The rows of each page, newest first."""
        rows, size = self._rows[::-1], _ROUNDS_ON_A_PAGE
        return [rows[start : start + size] for start in range(0, len(rows), size)] or [[]]

    @property
    def history(self) -> Plot | None:
        """A chart of the headline over time. A reanalysed round is drawn once, as first dated."""

        def measure(number: ResultView) -> tuple[object, ...]:
            return number.quantity, number.result.scale, number.result.unit, number.result.range

        if self.headline is None:
            return None
        like, moments = self.headline.result, []
        steps = {
            each.step.after: ", ".join(filter(None, [f"step of {each.change}", each.commits]))
            for each in self.steps
            if each.level.quantity == self.headline.quantity
        }
        rows = [row for row in self._rows if row.id in self._standing or row.status == "withdrawn"]
        for row in rows[-_ROUNDS_IN_A_HISTORY:]:
            is_alike = row.number and measure(row.number) == measure(self.headline)
            number = row.number if is_alike else None
            moments.append(replace(row, number=number, step=steps.get(row.id)))
        values = [m.number.result.value for m in moments if m.number]
        return history(moments, like) if len(values) - values.count(None) > 1 else None
