"""Gathers every finding, decision and experiment, for the pages that list them."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import NamedTuple

from benchledger.core.rule_ids import RuleId
from benchledger.core.text import counted, grouped
from benchledger.gate.check import Check
from benchledger.gate.rulebook import RULES
from benchledger.ledger.records import Amendment
from benchledger.ledger.workspace import Workspace
from benchledger.site.views.datasets import DatasetView
from benchledger.site.views.decision import DecisionView
from benchledger.site.views.disclosure import EPOCH
from benchledger.site.views.experiment import ExperimentView
from benchledger.site.views.finding import FindingView
from benchledger.site.views.site import Checklist, Site

_FEATURED_BY_DEFAULT = 3
_RETRACTIONS = {"withdrawal": "withdrawn", "removal": "removed"}
_WORDS = _RETRACTIONS | {"equivalence": "equated", "tags": "tagged", "audit": "audited"}


class Notice(NamedTuple):
    """An amendment as the site lists it."""

    amendment: Amendment
    word: str
    reason: str
    rounds: dict[str, bool]
    """The public rounds that it names, each with whether the round has a page."""


class Overview(Site):
    """A site with the views of all its pages. Templates know it as `site`."""

    def __init__(self, workspace: Workspace, *, preview: bool) -> None:
        super().__init__(workspace, preview=preview)
        public = self.public
        views = {finding.slug: FindingView(self, finding) for finding in public.findings}
        self.findings = sorted(views.values(), key=lambda view: view.updated, reverse=True)
        decisions = sorted(public.decisions.values(), key=lambda d: (d.date, d.slug), reverse=True)
        self.decisions = [DecisionView(self, decision, views) for decision in decisions]
        self.experiments = [ExperimentView(self, name) for name in public.experiments]
        self.datasets = [DatasetView(self, name) for name in public.datasets]
        self.notices = []
        for each in public.amendments.values():
            rounds = {name: name in public.rounds for name in each.rounds if public.may_name(name)}
            self.notices.append(Notice(each, _WORDS[each.kind], public.masked(each.reason), rounds))
        self.retractions = [each for each in self.notices if each.amendment.kind in _RETRACTIONS]
        dates = [*(v.updated for v in self.findings), *(n.amendment.created for n in self.notices)]
        self.updated = max(dates, default=EPOCH)
        self.rules = grouped(RULES.values(), lambda rule: rule.group)

        accepted = (each for each in self.decisions if each.mention.status == "accepted")
        decided = {slug for each in accepted for slug in each.decision.findings}

        def weight(view: FindingView) -> tuple[bool, ...]:
            """Rank a finding by the strength of its evidence, whatever it found."""
            is_on_a_holdout = any(number.looks for number in view.numbers.values())
            is_predicted = bool(view.lead and view.lead.result.expect)
            signs = is_on_a_holdout, view.slug in decided, is_predicted
            return view.finding.featured, view.status == "current", *signs

        self._live = sorted(self.with_status("current", "exploratory"), key=weight, reverse=True)
        current = [view for view in self._live if view.lead and view.status == "current"]
        featured = [view for view in self._live if view.lead and view.finding.featured]
        self.featured = featured or current[:_FEATURED_BY_DEFAULT]

    def with_status(self, *statuses: str) -> list[FindingView]:
        return [view for view in self.findings if view.status in statuses]

    def topics(
        self, without: Collection[FindingView]
    ) -> Iterator[tuple[str | None, list[FindingView], dict[str, int]]]:
        """Yield each topic with its live findings, and footnotes for the notes that they share."""
        topics = grouped(self._live, lambda view: view.finding.topic)
        for name in sorted(topics, key=lambda name: name is None):
            if views := [view for view in topics[name] if view not in without]:
                uses = Counter(note for view in views for note in view.notes)
                shared = (note for note in uses if uses[note] > 1)
                yield name, views, {note: n for n, note in enumerate(shared, 1)}

    @property
    def gate_state(self) -> str:
        if self.gate.passed:
            has_warned = any(c.enforced and c.outcome == "warn" for c in self.gate.checks)
            return "warned" if has_warned else "passed"
        return "failed" if any(check.blocks for check in self.gate.checks) else "not passed"

    @property
    def gate_summary(self) -> str:
        passing, total = self.with_status("current"), len(self.with_status("current", "blocked"))
        text = f"{len(passing)} of {counted(total, 'current finding')} passed the publish gate."
        text = text if total else "No finding is current yet."
        if warned := sum("warned" in view.checklist.raised for view in passing):
            text += f" {warned} of them {'has' if warned == 1 else 'have'} a warning."
        if others := sum(check.blocks for check in self.gate.checks if check.kind != "finding"):
            text += f" {counted(others, 'check')} on decisions, files or the ledger failed."
        if unreadable := len(self.library.unreadable):  # They may be drafts, so they are not named.
            text += f" {counted(unreadable, 'document')} could not be read."
        return text

    @property
    def other_checks(self) -> list[tuple[str, Checklist]]:
        """The checks on decisions, the ledger and the listed files, by subject."""

        def quote(check: Check) -> str | None:
            return check.message if self.preview or check.rule == RuleId.SEALED else None

        found = [(v.mention.title, v.checklist) for v in self.decisions if v.checklist.objections]
        for (kind, subject), checks in self.public.checks.items():
            if kind in ("ledger", "file") and any(c.outcome != "not-applicable" for c in checks):
                title = "The ledger" if kind == "ledger" else subject
                found.append((title, Checklist(checks, quote, self.public.masked)))
        return found
