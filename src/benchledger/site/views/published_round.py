"""A round as far as the site may show it. Pages reach results only through this."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from benchledger.analysis.derivations import with_arms_renamed
from benchledger.analysis.ranking import main_rankings
from benchledger.analysis.stored import analysis_of, read_analysis
from benchledger.core import numbers
from benchledger.core.errors import BenchError
from benchledger.core.hashing import hash_bytes
from benchledger.core.result import Result, main_result, plain_id
from benchledger.history.siblings import quantity
from benchledger.ledger.records import Amendment, Analysis, RunScore
from benchledger.ledger.stored import StoredRound
from benchledger.plans.plan import AS_MEASURED, Plan
from benchledger.report.result_view import Relative, ResultView
from benchledger.site import addresses
from benchledger.site.views.disclosure import Disclosure, round_ids_in
from benchledger.site.views.privacy import RoundPrivacy
from benchledger.spec.experiment import Experiment
from benchledger.spec.roles import Role

if TYPE_CHECKING:
    from benchledger.ledger.round import Round


class PublishedRound:
    def __init__(
        self,
        stored: StoredRound,
        public: Disclosure,
        round_named: Callable[[str], "PublishedRound"],
    ) -> None:
        self._round_named = round_named
        self._public = public
        self.workspace = workspace = public.library.workspace
        self.stored = stored
        self.disclosure = disclosure = public.of_round(stored.id)
        self.id = stored.id
        self.address = addresses.of_round(stored.id)
        self.plan: Plan | None = None
        self.withdrawal: Amendment | None = None
        self._analysis: Analysis | None = None
        self.fault: BenchError | None = None
        """Why the round cannot be shown: it is damaged, or an amendment cannot be read."""
        try:
            self.plan = stored.plan
            self.withdrawal = workspace.ledger.withdrawal(stored)
            self._analysis = (analysis_of if disclosure.cited_by else read_analysis)(
                workspace, stored
            )
        except BenchError as error:
            self.fail(error)

    def fail(self, error: BenchError) -> None:
        self.fault, self._analysis = error, None
        self.__dict__.pop("numbers", None)

    @property
    def is_open(self) -> bool:
        return self._analysis is not None and not self.disclosure.withheld

    @property
    def status(self) -> str | None:
        """Why the round does not stand, or None if it does."""
        if self.withdrawal:
            return "withdrawn"
        if self.fault:
            return "unreadable" if self.stored.is_sealed else "interrupted"
        return "withheld" if self.disclosure.withheld and not self.disclosure.sibling_of else None

    @cached_property
    def experiment(self) -> Experiment:
        """The experiment as the plan froze it, with today's labels and question."""
        return self.workspace.declaration_of(self.stored)

    @property
    def experiment_name(self) -> str:
        return self.workspace.ledger.name_today(self.stored.experiment)

    @property
    def label(self) -> str:
        """The label of its experiment, or else the experiment's name."""
        return (self.is_listed and self.plan and self.experiment.label) or self.experiment_name

    @property
    def is_only_previewed(self) -> bool:
        return self._public.preview and self.experiment_name not in self._public.chosen_experiments

    @property
    def is_listed(self) -> bool:
        """Whether its experiment has a page."""
        return self.experiment_name in self._public.experiments

    @property
    def question(self) -> str | None:
        return self.experiment.question if self.plan and self.is_listed else None

    @property
    def withdrawal_reason(self) -> str | None:
        return self.masked(self.withdrawal.reason) if self.withdrawal else None

    def masked(self, text: str) -> str:
        """Take private ids out of a text that an author wrote about the round."""
        return self._public.masked(text)

    def arm_label(self, arm: str) -> str:
        return self.experiment.arms[arm].label or arm

    def metric_label(self, metric: str) -> str:
        level = self.level_of(metric)
        return (level and level.wording.metric) or metric

    @property
    def fingerprint(self) -> str | None:
        return self._analysis.fingerprint if self._analysis else None

    @cached_property
    def privacy(self) -> RoundPrivacy:
        items, exposure = self._public.private_items, self.disclosure.exposure
        return RoundPrivacy(self.workspace, items, self.stored, self.all_results, exposure)

    @property
    def all_results(self) -> tuple[Result, ...]:
        """Every result, with the withheld ones and private ids. Never print these."""
        return self._analysis.results if self._analysis else ()

    @cached_property
    def numbers(self) -> dict[str, ResultView]:
        """The results that may be shown, by their id in the ledger."""
        return {r.id: self.view_of(r) for r in self.all_results if self.disclosure.shows(r)}

    def view_of(self, result: Result) -> ResultView:
        gated = self.disclosure.gated
        relatives = tuple(other._relative(result, self) for other in self.relatives)
        # The caveat that lists them would quote a number that is withheld or not published.
        quiet = {relative.round for relative in relatives if relative.result is None}
        caveats = tuple(
            caveat
            for caveat in result.caveats
            if all(n not in quiet and self._public.may_name(n) for n in round_ids_in(caveat.fields))
        )
        if caveats != result.caveats:
            result = result.model_copy(update={"caveats": caveats})
        return ResultView(
            self.stored.on_its_split(self.privacy.result(result)),
            self.id,
            self.label,
            gated=result.id in gated,
            waivers=gated.get(result.id, ()),
            withdrawn=self.withdrawal is not None,
            replaced=self.disclosure.replaced_by is not None,
            where=self.privacy.tags(self.experiment.metrics[result.metric].where),
            made=self.made,
            relatives=relatives,
            levels={
                arm: level.id
                for arm, score in zip(
                    result.arms, (result.baseline_value, result.arm_value), strict=False
                )
                if (level := self._levels.get((result.metric, arm))) and not result.slice
                if numbers.level(result, level.value) == numbers.level(result, score)
            },
        )

    @cached_property
    def _levels(self) -> dict[tuple[str, str], Result]:
        levels = (r for r in self.all_results if r.kind == "level" and r.is_leading and not r.slice)
        return {(r.metric, r.arm): r for r in levels if self.disclosure.shows(r)}

    @cached_property
    def successor(self) -> "PublishedRound | None":
        """The later round on which findings now rest."""
        name = self.disclosure.replaced_by
        return self._round_named(name) if name else None

    def counterpart(self, number: ResultView | None) -> ResultView | None:
        """This round's result for what `number` measures in another round."""
        wanted = number and quantity(number.result)
        same = [each for each in self.numbers.values() if quantity(each.result) == wanted]
        # Several claims can be about one quantity.
        named = (each for each in same if number and each.result.id == number.result.id)
        return next(named, next(iter(same), None))

    @property
    def made(self) -> str:
        return self.plan.made if self.plan else AS_MEASURED

    @cached_property
    def relatives(self) -> list["PublishedRound"]:
        """Every other round that was made of any of its answers, oldest first."""
        others = self.workspace.ledger.derivations(self.stored) if self._analysis else []
        return [self._round_named(other.id) for other in others if other.id in self._public.rounds]

    def _relative(self, wanted: Result, of: "PublishedRound") -> Relative:
        found = None
        if self.is_open or (self.disclosure.sibling_of and not self.fault):
            names = self.workspace.ledger.arms_as_in(of.stored, self.stored)
            found = self._shown_by_plain_id.get(plain_id(with_arms_renamed(wanted, names)))
        is_gated = found is not None and found.id in self.disclosure.gated
        shown = found and self.privacy.result(found)
        return Relative(self.id, self.made, self.withdrawal is not None, shown, is_gated)

    @cached_property
    def _shown_by_plain_id(self) -> dict[str, Result]:
        return {plain_id(r): r for r in reversed(self.all_results) if self.disclosure.shows(r)}

    @cached_property
    def headline(self) -> ResultView | None:
        """The result that is cited, else the one that is claimed, else the arm that ranks first."""
        shown = self.numbers
        boards = {each.id: each.places[0].level.id for each in main_rankings(self.all_results)}
        cited = (boards.get(name, name) for name in self.disclosure.published)
        claimed = (name for name in shown if shown[name].result.standing == "claim")
        main = [main_result(self.all_results).id] if self.all_results else []
        names = (*cited, *claimed, *boards.values(), *main, *shown)
        return next((shown[name] for name in names if name in shown), None)

    @property
    def metrics(self) -> list[str]:
        """The metrics whose rows and run scores are shown."""
        hidden = self.disclosure.hidden_metrics
        return [name for name in self.stored.plan.declaration.metrics if name not in hidden]

    @cached_property
    def hidden_columns(self) -> set[str]:
        """The columns of hidden metrics, unless a formula that is shown needs them too."""
        metrics, hidden = self.stored.plan.declaration.metrics, self.disclosure.hidden_metrics
        shown = {column for name in self.metrics for column in metrics[name].columns(name)}
        inputs = {column for name in hidden for column in metrics[name].columns(name)}
        tags = {*self.stored.plan.declaration.slice_tags}
        return inputs - (shown - hidden) - tags

    @property
    def run_scores(self) -> tuple[RunScore, ...]:
        return self._analysis.run_scores if self._analysis else ()

    @property
    def notes(self) -> Sequence[str]:
        """The notes on declared keys that did nothing, apart from those that quote a trial."""
        notes = self._analysis.notes if self._analysis else ()
        return [note for note in notes if self.privacy.may_quote(note)]

    def level_of(self, metric: str) -> Result | None:
        """A result that says how the metric's values are written, even where none is shown."""
        levels = (r for r in self.all_results if r.kind == "level" and r.metric == metric)
        return next(levels, None)

    @cached_property
    def whole(self) -> "Round":
        return self.stored.load()

    @property
    def key(self) -> list[object]:
        """The cache key of the round's page and downloads: everything that they depend on."""
        tags = [tag.model_dump_json() for tag in self.workspace.ledger.added_tags(self.id)]
        visible = [list(self.numbers), self.metrics, self.disclosure.model_dump_json()]
        words = [
            self.experiment.keys_of(Role.WORDS),
            self.label,
            self.experiment_name,
            self.is_only_previewed,
        ]
        withdrawal = self.withdrawal and [self.withdrawal.model_dump_json(), self.withdrawal_reason]
        analysis = self._analysis and hash_bytes(self._analysis.model_dump_json().encode())
        stored = [self.id, self.stored.content_hash, tags, analysis]
        others = [*self.relatives, *filter(None, [self.successor])]
        relatives = [[r.id, r.status, r.disclosure.model_dump_json()] for r in others]
        # What is masked depends on the other rounds' ids.
        private = [
            self._public.private_items.digest,
            self.masked(self.stored.plan.look_reason or ""),
        ]
        return [stored, visible, words, withdrawal, private, relatives]
