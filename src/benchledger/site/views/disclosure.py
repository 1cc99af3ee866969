"""Decides what is public, once for each build. Every page and download asks here.

Public are the findings that are not drafts, the decisions that rest on them, and the experiments
that they cite or that say `publish: true`, each with all its rounds. Of any other experiment only
a sibling's result is shown, since hiding that would flatter a finding. The rest is only counted.

A blocked finding's numbers can be read off its round: from the levels, the scores in run order
or the rows. So that round is withheld whole, unless a published finding cites it too. Then only
the metrics in dispute are withheld, apart from the results that are published. A round
that nobody cites is withheld with the rounds whose scores it shares, such as a reanalysis.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import PurePosixPath

from benchledger.core.errors import BenchError
from benchledger.core.record import Record
from benchledger.core.result import Result
from benchledger.documents.library import Cited, Library, cited_round, cites
from benchledger.documents.records import Decision, Finding
from benchledger.gate.check import Check
from benchledger.history.catalogue import catalogue
from benchledger.history.privacy import HIDDEN, Exposure, PrivateItems, strings_in
from benchledger.history.series import measured_at
from benchledger.history.siblings import quantity, siblings_of
from benchledger.ledger.records import Amendment
from benchledger.ledger.store import started
from benchledger.plans.plan import each_dataset
from benchledger.site import addresses
from benchledger.spec.roles import Role

_ROUND_ID = re.compile(r"[\w.-]+/\d{8}T\d{6}Z-[0-9a-f]+")


def round_ids_in(fields: object) -> list[str]:
    return [text for text in strings_in(fields) if _ROUND_ID.fullmatch(text)]


class Mention(Record):
    """A document as other pages may name it."""

    title: str
    address: str
    status: str


class RoundDisclosure(Record):
    """How one round may be shown."""

    cited_by: tuple[Mention, ...] = ()
    withheld: bool = False
    exposure: Exposure = "nothing"
    sibling_of: tuple[Mention, ...] = ()
    """Where its experiment is not public: the findings that it is a sibling of."""
    quantities: tuple[str, ...] = ()
    """What those findings cite. Only the results that measure the same are shown."""
    replaced_by: str | None = None
    """The later round of its experiment on which findings now rest, if none rests on this one."""
    disputed: tuple[str, ...] = ()
    """The metrics of results that only blocked findings cite."""
    published: dict[str, str] = {}
    """The results that findings show, by id, with their metrics."""
    gated: dict[str, tuple[str, ...]] = {}
    """The results that passing findings cite, by id, with the waivers that they passed under."""

    def shows(self, result: Result) -> bool:
        if self.sibling_of:
            return quantity(result) in self.quantities
        is_free = not self.withheld and result.metric not in self.disputed
        return is_free or result.id in self.published

    @property
    def hidden_metrics(self) -> set[str]:
        """The metrics of which no result is shown."""
        return set(self.disputed) - set(self.published.values())


class Disclosure:
    def __init__(self, library: Library, checks: Iterable[Check], *, preview: bool) -> None:
        self.library = library
        self.preview = preview
        """A preview shows everything but the private items."""
        self._workspace = library.workspace
        self.private_items = PrivateItems(library.workspace)
        self.findings = list(library.findings.values()) if preview else library.published
        """The findings that have a page."""
        self.evidence = {finding.slug: self._resolved(finding) for finding in self.findings}
        """The cited results by slug, then by name. Broken citations are left out."""
        self.checks: dict[tuple[str, str], list[Check]] = defaultdict(list)
        """The gate's checks, by kind and subject."""
        for check in checks:
            self.checks[check.kind, check.subject].append(check)
        self._citing: dict[str, dict[str, Finding]] = defaultdict(dict)
        for finding in self.findings:
            for citation in finding.evidence.values():
                with suppress(BenchError):
                    stored = cited_round(library.workspace, citation)
                    self._citing[stored.id][finding.slug] = finding

    @cached_property
    def decisions(self) -> dict[str, Decision]:
        """The decisions that have a page, by slug. One that rests only on drafts has none."""
        return {
            slug: decision
            for slug, decision in self.library.decisions.items()
            if self.preview or self.is_chosen(decision)
        }

    def is_chosen(self, decision: Decision) -> bool:
        grounds = (finding.status != "draft" for finding in self.library.findings_under(decision))
        return decision.status != "draft" and (not decision.findings or any(grounds))

    @cached_property
    def chosen_experiments(self) -> set[str]:
        """The experiments that a published finding cites, or that say `publish: true`."""
        declared, ledger = self._workspace.config.experiments, self._workspace.ledger
        cited = (
            ledger.rounds[name].experiment
            for name, citing in self._citing.items()
            if any(finding.status != "draft" for finding in citing.values())
        )
        return {*map(ledger.name_today, cited), *(n for n in declared if declared[n].publish)}

    @cached_property
    def experiments(self) -> dict[str, list[str]]:
        """The experiments that have a page, each with its rounds in the order of measurement."""
        return {
            name: sorted(rounds, key=self.date_of)
            for name, rounds in self._all_experiments.items()
            if self.preview or name in self.chosen_experiments
        }

    def date_of(self, round_id: str) -> datetime:
        """When a round was measured. For one that cannot be read, when it was recorded."""

        def find() -> datetime:
            with suppress(BenchError):
                return measured_at(self._workspace.ledger.rounds[round_id])
            with suppress(ValueError):
                return datetime.fromisoformat(started(round_id))
            return datetime.fromtimestamp(0, UTC)

        return self._workspace.once(("measured at", round_id), find)

    @cached_property
    def _all_experiments(self) -> dict[str, list[str]]:
        ledger = self._workspace.ledger
        rounds: dict[str, list[str]] = {name: [] for name in self._workspace.config.experiments}
        for stored in ledger.rounds.values():
            rounds.setdefault(ledger.name_today(stored.experiment), []).append(stored.id)
        return rounds

    @cached_property
    def lone_siblings(self) -> dict[str, list[tuple[Finding, Cited]]]:
        """The siblings and pools of cited rounds that are in an experiment with no page.

        Each comes with the citations that it repeats.
        """
        found, derivations = defaultdict(list), self._workspace.ledger.derivations
        for finding in filter(self.is_open, self.findings):
            for cited in self.evidence[finding.slug].values():
                pools = (each.id for each in derivations(cited.stored))
                for name in (*(self.siblings(cited) or ()), *pools):
                    if not self.shows_experiment_of(name):
                        found[name].append((finding, cited))
        return dict(found)

    def siblings(self, cited: Cited) -> list[str] | None:
        """The siblings of a cited round, oldest first. None if some rounds cannot be read."""
        workspace, stored, arms = self._workspace, cited.stored, cited.result.arms

        def find() -> list[str] | None:
            try:
                return [each.id for each in siblings_of(workspace, stored, arms)]
            except BenchError:
                return None

        return workspace.once(("siblings to show", stored.id, arms), find)

    @cached_property
    def rounds(self) -> set[str]:
        """The ids of the rounds that have a page."""
        return {name for rounds in self.experiments.values() for name in rounds}.union(
            self.lone_siblings
        )

    def is_cited(self, round_id: str) -> bool:
        return any(map(self.is_open, self._citing.get(round_id, {}).values()))

    def shows_experiment_of(self, round_id: str) -> bool:
        return self._workspace.ledger.name_today(round_id.partition("/")[0]) in self.experiments

    def may_name(self, round_id: str) -> bool:
        """Whether a round's id is public. The round may have been removed from the ledger."""
        if self.preview or round_id in self.rounds or self.shows_experiment_of(round_id):
            return True
        return any(cites(finding, [round_id]) for finding in self.findings)

    @cached_property
    def datasets(self) -> list[str]:
        """The names of the datasets that a public experiment uses or has used."""
        config = self._workspace.config
        declared = (config.experiments.get(name) for name in self.experiments)
        used = [name for experiment in declared if experiment for name in experiment.datasets]
        with suppress(BenchError):
            entries = catalogue(self._workspace).values()
            planned = (e.dataset for e in entries if self.shows_experiment_of(e.round))
            used += [each.name for dataset in planned for each in each_dataset(dataset)]
        in_order = (name for name in config.datasets if self.preview or name in used)
        return list(dict.fromkeys([*in_order, *used]))

    @cached_property
    def amendments(self) -> dict[str, Amendment]:
        """The amendments that affect a public round, by path, oldest first."""
        try:
            recorded = self._workspace.ledger.amendments
        except BenchError:
            return {}  # No round's numbers are shown then.
        return {path: each for path, each in recorded.items() if self._reaches_a_round(each)}

    def _reaches_a_round(self, amendment: Amendment) -> bool:
        if any(map(self.may_name, amendment.rounds)):
            return True
        same = self._workspace.ledger.same_instrument
        return amendment.instrument is not None and any(
            entry.round in self.rounds and same(entry.instrument, amendment.instrument)
            for entry in catalogue(self._workspace).values()
        )

    @property
    def contents(self) -> dict[str, list[str]]:
        """All that is public, by kind."""
        exposures = [
            (experiment, shown.exposure)
            for experiment, names in self.experiments.items()
            for shown in map(self.of_round, names)
            if not shown.withheld
        ]
        return {
            "finding": sorted(self.evidence),
            "decision": sorted(self.decisions),
            "experiment": sorted(self.experiments),
            "round": sorted(self.rounds),
            "dataset": sorted(self.datasets),
            "ids": sorted({name for name, exposure in exposures if exposure != "nothing"}),
            "text": sorted({name for name, exposure in exposures if exposure == "text"}),
        }

    @property
    def left_out(self) -> dict[str, int]:
        """How many of each kind of thing have no page. They are counted, and never named."""
        library, workspace = self.library, self._workspace
        counts = {
            "finding": len(library.findings) - len(self.findings),
            "decision": len(library.decisions) - len(self.decisions),
            "experiment": len(self._all_experiments) - len(self.experiments),
            "round": len(workspace.ledger.rounds) - len(self.rounds),
            "dataset": len(workspace.config.datasets.keys() - self.datasets),
        }
        return {kind: count for kind, count in counts.items() if count}

    def masked(self, text: str) -> str:
        """Take the ids of private items and unpublished rounds out of what an author wrote."""
        named = _ROUND_ID.sub(lambda found: found[0] if self.may_name(found[0]) else HIDDEN, text)
        return self.private_items.masked(named)

    @cached_property
    def drafts(self) -> set[str]:
        """The slugs of the documents that have no page, with and without `.md`."""
        library = self.library
        unreadable = (PurePosixPath(path).stem for path in library.unreadable)
        slugs = {*library.findings, *library.decisions, *unreadable}
        hidden = slugs - {*self.evidence, *self.decisions}
        return hidden | {f"{slug}.md" for slug in hidden}

    def status(self, finding: Finding) -> str:
        """Return the finding's status. A current one that has not passed the gate is `blocked`."""
        status = self.library.status_of(finding)
        checks = self.checks["finding", finding.slug]
        passed = checks and not any(check.blocks for check in checks)
        return "blocked" if status == "current" and not passed else status

    def is_open(self, finding: Finding) -> bool:
        """Whether the finding's title, prose and numbers are shown."""
        return self.preview or self.status(finding) not in ("blocked", "draft")

    def mention(self, finding: Finding) -> Mention:
        title = finding.title if self.is_open(finding) else finding.slug
        address = addresses.finding(finding.slug)
        return Mention(title=title, address=address, status=self.status(finding))

    def mentions(self, findings: list[Finding]) -> list[Mention]:
        return [self.mention(finding) for finding in findings if finding.slug in self.evidence]

    def mention_decision(self, decision: Decision) -> Mention:
        is_blocked = any(check.blocks for check in self.checks["decision", decision.slug])
        status = "blocked" if is_blocked else self.library.status_of(decision)
        return Mention(
            title=decision.title, address=addresses.decision(decision.slug), status=status
        )

    def mentions_of_decisions(self, decisions: Iterable[Decision]) -> list[Mention]:
        return [self.mention_decision(each) for each in decisions if each.slug in self.decisions]

    def waivers(self, finding: Finding) -> tuple[str, ...]:
        waived = (c for c in self.checks["finding", finding.slug] if c.outcome == "waived")
        return tuple(dict.fromkeys(f"{check.rule}: {check.waiver}" for check in waived))

    def of_round(self, round_id: str) -> RoundDisclosure:
        if round_id not in self.rounds:
            return RoundDisclosure(withheld=True)
        exposure: Exposure = "nothing"
        with suppress(BenchError):
            exposure = self.private_items.exposure(self._workspace.ledger.rounds[round_id])
        if repeated := self.lone_siblings.get(round_id):
            return RoundDisclosure(
                withheld=True,
                exposure=exposure,
                sibling_of=tuple({f.slug: self.mention(f) for f, _ in repeated}.values()),
                quantities=tuple(quantity(cited.result) for _, cited in repeated),
            )
        citing = list(self._citing.get(round_id, {}).values())
        if not citing:
            return RoundDisclosure(
                withheld=self._gives_away_another(round_id),
                exposure=exposure,
                replaced_by=self._successors.get(round_id),
            )
        published: dict[str, str] = {}
        blocked: dict[str, str] = {}
        gated: dict[str, tuple[str, ...]] = {}
        # The first of `published` is the round's headline, so a current finding goes first.
        for finding in sorted(citing, key=lambda each: self.status(each) != "current"):
            for cited in self.evidence[finding.slug].values():
                if cited.stored.id != round_id:
                    continue
                name = cited.result.id
                (published if self.is_open(finding) else blocked)[name] = cited.result.metric
                if self.status(finding) == "current":
                    gated[name] = tuple(dict.fromkeys(gated.get(name, ()) + self.waivers(finding)))
        return RoundDisclosure(
            cited_by=tuple(self.mentions(citing)),
            exposure=exposure,
            replaced_by=self._successors.get(round_id),
            withheld=not published and not all(map(self.is_open, citing)),
            disputed=tuple(sorted({blocked[name] for name in blocked if name not in published})),
            published=published,
            gated=gated,
        )

    @cached_property
    def _successors(self) -> dict[str, str]:
        """For each round that no live finding cites, the newest later round that one does."""
        found = {}
        for rounds in self.experiments.values():
            newest = None
            for name in reversed(rounds):
                statuses = set(map(self.status, self._citing.get(name, {}).values()))
                if statuses & {"current", "exploratory", "blocked"}:
                    newest = newest or name
                elif newest:
                    found[name] = newest
        return found

    def _gives_away_another(self, round_id: str) -> bool:
        """Whether the round shares its scores with rounds that only blocked findings cite."""
        ledger, citing = self.library.workspace.ledger, list[Finding]()
        with suppress(BenchError):
            stored = ledger.rounds[round_id]
            for other in ledger.derivations(stored):
                if other.id in self._citing and not any(
                    change.role is Role.GRADING for change in ledger.changes(stored, other)
                ):
                    citing += self._citing[other.id].values()
            for name, findings in self._citing.items():
                if name in stored.grew_from or round_id in ledger.rounds[name].grew_from:
                    citing += findings.values()
        return bool(citing) and not any(map(self.is_open, citing))

    def _resolved(self, finding: Finding) -> dict[str, Cited]:
        found = {}
        for name, citation in finding.evidence.items():
            with suppress(BenchError):
                found[name] = self.library.cited(citation)
        return found
