"""A round's page and downloads, and the record of its runs that findings show too."""

import json
import shlex
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain

from benchledger.analysis.factors import factor_effects
from benchledger.analysis.stored import recomputed_differences
from benchledger.core import numbers
from benchledger.core.hashing import short
from benchledger.core.result import Counts, Result, claim_name
from benchledger.core.scrub import scrub
from benchledger.ledger.records import RunRecord
from benchledger.ledger.spending import paid, spending_text, total
from benchledger.plans.plan import each_dataset
from benchledger.report.result_view import ResultTable, ResultView, held_or_failed
from benchledger.report.tables import factor_text
from benchledger.site.views.datasets import ErratumLine
from benchledger.site.views.matrix_table import matrix_of
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.queries import Queries
from benchledger.site.views.round_figures import RoundFigures, trade_off_of
from benchledger.site.views.rows import Rows, TrialTable
from benchledger.spec.state import movements
from benchledger.stats.sequential import CHECKS

_MOST_SCORES = 4
_UNKNOWN = "unknown"
_WHY_STOPPED = {
    "settled": "its main claim was settled",
    "futile": "the other items were unlikely to show a change, though one may exist",
}


@dataclass(frozen=True)
class RunLine:
    position: int
    arm: str
    started: datetime | None
    scores: list[str]
    state: str
    note: str


@dataclass(frozen=True)
class Prediction:
    name: str
    subject: str
    expected: str
    outcome: str
    timing: str
    """When the prediction was made."""
    number: ResultView | None
    """The result, or None if it is withheld. Whether the prediction held is always shown."""


@dataclass(frozen=True)
class Recomputed:
    subject: str
    recorded: str
    today: str


class RoundRecord:
    """What the page of an open round says of how it was measured."""

    def __init__(self, published: PublishedRound) -> None:
        self.round = published
        self._plan = published.stored.plan
        self._experiment = published.experiment
        self._scored = published.metrics[:_MOST_SCORES]
        self.score_names = [published.metric_label(name) for name in self._scored]

    @property
    def facts(self) -> dict[str, str]:
        plan, dataset, privacy = self._plan, self._plan.dataset, self.round.privacy
        results = [privacy.result(result) for result in self.round.all_results if not result.slice]
        results = results or [privacy.result(result) for result in self.round.all_results]
        runs = self._runs
        commits = {run.commit or privacy.commit(run.harness.commit) for run in runs}
        commits = commits or {plan.commit or ""}
        edits = ", with uncommitted edits" if any(run.dirty for run in runs) else ""
        harnesses = {
            f"{name} {privacy.version(run.harness.version)}"
            for run in runs
            if (name := privacy.identifier(run.harness.name))
        }
        resolved = {privacy.identifier(model) for run in runs for model in run.resolved_models}
        versions = {f"{run.arm}: {v}" for run in runs if (v := privacy.version(run.version))}
        source = _listed(harnesses) or "result files"
        found = {
            "Fingerprint": short(self.round.fingerprint or ""),
            "Model": _listed({result.model for result in results if result.kind == "level"}),
            "Resolved to": _listed(resolved),
            "Judge": _listed({result.judge for result in results}) or "none declared",
            "Noise floor": self.round.headline and self.round.headline.floor,
            "Commit": _listed({short(c or _UNKNOWN) for c in commits}) + edits,
            "Instrument": short(plan.instrument.digest or "") or "none declared",
            "Dataset": dataset and "/".join(filter(None, [dataset.name, dataset.split])),
            "Pin": ", ".join(short(each.sha256 or "not pinned") for each in each_dataset(dataset)),
            "Revisions": _listed({f"{n} at {short(r.commit)}" for n, r in plan.revisions.items()}),
            "Spent": spending_text(self._experiment, self._spent),
            "Versions": _listed(versions),
            "Imported from": plan.origin == "import" and source,
            **self._mapping,
            "Extra look": plan.look_reason and self.round.masked(plan.look_reason),
        }
        return {name: value for name, value in found.items() if value}

    @property
    def _mapping(self) -> dict[str, str]:
        """How the files were read. A query can leave rows out, so its counts are always shown."""
        read, is_private = self._experiment.read, self.round.privacy.is_private
        counts = {(run.harness.rows_in, run.harness.rows_out) for run in self._runs}
        passes = (f"{name} is {' or '.join(labels)}" for name, labels in read.pass_.items())
        named = {
            "Rows from": read.rows or "",
            "Query": read.query or "",
            "Item column": ", ".join(read.item),
            "Arm column": read.arm or "",
            "Repeats differ in": ", ".join(read.repeat),
            "A pass": "; ".join(passes),
        }
        # A query or a label may name private items.
        hidden = ("Rows from", "Query", "A pass") if is_private else ()
        shown = {
            name: "not shown" if name in hidden else self.round.masked(scrub(text))
            for name, text in named.items()
            if text
        }
        sizes = {f"{into:,} in, {out:,} out" for into, out in counts if into and out}
        return shown | {"Rows of the query": "; ".join(sorted(sizes))}

    @property
    def _spent(self) -> dict[str, float]:
        spent, hidden = total(run.spent for run in self._runs), self.round.disclosure.hidden_metrics
        return {metric: amount for metric, amount in paid(spent).items() if metric not in hidden}

    @property
    def stop(self) -> str | None:
        """Say why the round stopped early, or return None if it did not."""
        stop = next((run.stop for run in self._runs), None)
        if stop is None or stop.reason == "end":
            return None
        return (
            f"The round ended at check {stop.check} of {CHECKS}, since {_WHY_STOPPED[stop.reason]}."
            " Its intervals are widened to allow for the checks."
        )

    @property
    def sources(self) -> list[str]:
        """The public rounds whose stored answers it was made from."""
        return [each.id for each in self.round.relatives if each.id in self._plan.derived_from]

    @property
    def grew_from(self) -> list[str]:
        """The rounds whose answers a top-up keeps, unless they were removed."""
        return [
            name
            for name in self.round.stored.grew_from
            if name in self.round.workspace.ledger.rounds
        ]

    @property
    def derivation(self) -> str | None:
        return self._plan.derived_by

    @property
    def other_analyses(self) -> list[str]:
        """The other rounds that were made from the same answers."""
        return [each.id for each in self.round.relatives if each.id not in self._plan.derived_from]

    @property
    def errata(self) -> list[ErratumLine]:
        """Empty for private items, since an erratum's reason speaks of its item."""
        return [
            ErratumLine.of(
                self.round.privacy.value("item", each.item),
                self.round.masked(each.reason),
                [*each.tags, *chain(*each.corrected.values())],
            )
            for each in self._plan.errata
            if not self.round.privacy.is_private
        ]

    @property
    def counts(self) -> dict[str, Counts]:
        """Each arm's counts of trials on the main metric."""
        main = next(iter(self._experiment.metrics))
        levels = (r for r in self.round.all_results if r.kind == "level" and r.metric == main)
        found: dict[str, Counts] = {}
        for level in levels:
            found = found | {arm: n for arm, n in level.counts.items() if arm not in found}
        return found

    @property
    def runs(self) -> list[RunLine]:
        scores = defaultdict(dict, {run.position: run.values for run in self.round.run_scores})
        likes = [(name, self.round.level_of(name)) for name in self._scored]
        return [
            RunLine(
                run.position,
                self.round.arm_label(run.arm),
                run.started,
                [_score(like, scores[run.position].get(name)) for name, like in likes],
                self._moved(run),
                self._note(run),
            )
            for run in self._runs
        ]

    @property
    def predictions(self) -> list[Prediction]:
        claims = (result for result in self.round.all_results if result.standing == "claim")
        return [
            Prediction(
                self.round.privacy.result(result).id,
                numbers.subject(self.round.privacy.result(result)),
                numbers.expected(result, with_margin=result.id in self.round.numbers),
                held_or_failed(result.held),
                self._timing(claim_name(result)),
                self.round.numbers.get(result.id),
            )
            for result in claims
        ]

    @property
    def under_contract(self) -> list[ResultView]:
        return [number for number in self.round.numbers.values() if number.result.thresholds]

    @property
    def recomputed(self) -> list[Recomputed]:
        published = self.round
        return [
            Recomputed(
                numbers.subject(published.privacy.result(either)), _stated(then), _stated(today)
            )
            for then, today in recomputed_differences(published.workspace, published.stored)
            if (either := then or today) and published.disclosure.shows(either)
        ]

    @property
    def commands(self) -> list[str]:
        name = shlex.quote(self.round.id)
        again = [f"bench replicate {name}"] if self._plan.origin == "run" else []
        return [f"bench show {name}", *again]

    @cached_property
    def _runs(self) -> list[RunRecord]:
        return self.round.stored.run_records()

    def _moved(self, run: RunRecord) -> str:
        """Say what moved in the system's state since the first reading."""
        experiment = self._experiment
        if experiment.state == "none":
            return "stateless"
        peers = (r for r in self._runs if r.arm == run.arm or not experiment.has_setup)
        readings = (state for r in peers for state in (r.state_before, r.state_after))
        first = next((state for state in readings if state is not None), None)
        own = [state for state in (run.state_before, run.state_after) if state is not None]
        if first is None or not own:
            return "not probed"
        moved = next(filter(None, (movements(first, s, experiment.probe) for s in own[::-1])), [])
        told = self.round.privacy.text("; ".join(moved), instead="something")
        return told.replace(" -> ", " → ") or "nothing"

    def _note(self, run: RunRecord) -> str:
        if run.status == "skipped":
            reason = self.round.privacy.text(
                run.reason or "", instead="the reason is not published"
            )
            return f"Skipped: {reason or 'no reason given'}"
        return "Resumed after an interruption" if run.resumed else ""

    def _timing(self, claim: str) -> str:
        if self._plan.origin == "import":
            return "post hoc: the results were imported"
        if f"claims.{claim}" in self._plan.post_hoc:
            return "post hoc: made or changed after the round"
        if claim in self._plan.committed_claims:
            return "preregistered: committed before the round"
        return "in the plan, but not committed before the round"


def _listed(values: set[str | None] | set[str]) -> str:
    return ", ".join(sorted(value.strip() for value in values if value))


def _score(like: Result | None, value: float | None) -> str:
    return numbers.level(like, value) if like else numbers.UNMEASURED


def _stated(result: Result | None) -> str:
    if result is None:
        return "absent"
    verdict = f", {numbers.verdict_word(result)}" if result.verdict else ""
    return f"{numbers.value_with_interval(result)}{verdict}, noise floor {numbers.floor(result)}"


# A round that is neither cited nor the latest has a plainer page, since there can be thousands.
_MOST_ROWS = {True: 120, False: 24}
_MOST_SLICES = {True: 150, False: 20}
_MOST_IN_VIEW = 8


class RoundView:
    """An open round as its page shows it."""

    def __init__(self, published: PublishedRound, *, in_full: bool) -> None:
        self._round = published
        self.record = RoundRecord(published)
        self.trials = TrialTable(published)
        self.rows = Rows(published, self.trials, _MOST_ROWS[in_full])
        queries = Queries(published.stored.plan, self.trials)
        self.queries = {n.result.id: queries.of(n.result) for n in published.numbers.values()}
        self.in_full = in_full
        self.figures = RoundFigures(published, published.metrics if in_full else ())
        self.matrix = matrix_of(published) if in_full else None
        main = next(iter(published.experiment.metrics))
        has_factors = in_full and main not in published.disclosure.disputed
        self.factors = (
            list(factor_effects(published.whole, published.all_results)) if has_factors else []
        )
        self.factor_text = lambda effect: factor_text(effect, self.factors)
        self.trade_off = trade_off_of(published) if in_full else None
        kept = {*published.disclosure.published, *(self.matrix.result_ids if self.matrix else ())}
        leading, sliced, optional = [], [], []
        for name, number in published.numbers.items():
            if number.result.is_leading or number.result.thresholds:
                leading.append(number)
            elif name in kept:
                sliced.append(number)
            else:
                optional.append(number)
        most = _MOST_SLICES[in_full]
        leading.sort(key=lambda number: number is not published.headline)
        differences = [number for number in leading if number.result.kind == "difference"]
        levels = [number for number in leading if number.result.kind == "level"]
        first, others = _main_and_other(differences or levels, published)
        self.results, self.others = ResultTable(first), ResultTable(others)
        self.levels = ResultTable(levels if differences else [])
        self.slices = ResultTable([*sliced, *optional[:most]], len(optional[most:]))
        self.withheld = len(published.all_results) - len(published.numbers)

    def results_json(self) -> str:
        published = self._round
        document = {
            "round": published.id,
            "withdrawn": published.withdrawal_reason,
            "withheld": self.withheld,
            "results": [
                number.to_dict() | {"query": self.queries[number.result.id]}
                for number in published.numbers.values()
            ],
        }
        return json.dumps(document, ensure_ascii=False) + "\n"


def _main_and_other(
    listed: list[ResultView], published: PublishedRound
) -> tuple[list[ResultView], list[ResultView]]:
    """Split many results into those shown (cited, predicted or on the main metric) and the rest."""
    main, other = list[ResultView](), list[ResultView]()
    for number in listed:
        is_main = len(listed) <= _MOST_IN_VIEW or number.result.metric == listed[0].result.metric
        is_wanted = number.goals or number.result.id in published.disclosure.published
        (main if is_main or is_wanted else other).append(number)
    return main, other


def faults(published: PublishedRound) -> list[str]:
    """Name the damaged files. The errors are not quoted, since they can quote private cells."""
    if published.fault is None or not published.stored.is_sealed:
        return []
    named = (f"{p.file} cannot be read" for p in published.fault.problems if p.file)
    return list(dict.fromkeys(map(str, published.stored.seal_problems or named)))[:10]
