"""What the top pages show: `site` in the templates of `pages/`."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from benchledger.core.hashing import short
from benchledger.core.numbers import counted
from benchledger.core.rule_ids import RuleId
from benchledger.gate.check import Check
from benchledger.gate.rule import Rule
from benchledger.gate.rulebook import RULES
from benchledger.ledger.records import Amendment
from benchledger.site.views.checklist import Checklist
from benchledger.site.views.datasets import DatasetView, dataset_views
from benchledger.site.views.decision import DecisionView
from benchledger.site.views.experiment import ExperimentView
from benchledger.site.views.finding import FindingView
from benchledger.site.views.site import Site

_FEATURED_BY_DEFAULT = 3
_WORDS = {
    "withdrawal": "withdrawn",
    "removal": "removed",
    "equivalence": "equated",
    "tags": "tagged",
    "audit": "audited",
}


@dataclass(frozen=True)
class Notice:
    """An amendment as the site lists it."""

    amendment: Amendment
    word: str
    reason: str
    instrument: str | None
    rounds: list[tuple[str, bool]]
    """The public rounds that it names, each with whether the round has a page."""


@dataclass(frozen=True)
class Topic:
    name: str | None
    findings: list[FindingView]

    @cached_property
    def footnotes(self) -> dict[str, int]:
        """Number the notes that several of its findings share, so that each is said once."""
        uses = Counter(note for view in self.findings for note in view.notes)
        return {note: n for n, note in enumerate((note for note in uses if uses[note] > 1), 1)}


class Overview:
    def __init__(self, site: Site) -> None:
        self._site = site
        self.name = site.name
        self.description = site.description
        self.home = site.home
        self.preview = site.preview
        self.unreadable = len(site.library.unreadable)
        """How many documents cannot be read. They are not named, since they may be drafts."""
        views = sorted((FindingView(site, f) for f in site.disclosure.findings), key=_slug)
        self.findings = sorted(views, key=lambda view: view.updated, reverse=True)
        decisions = sorted(site.disclosure.decisions.values(), key=lambda d: (d.date, d.slug))
        self.decisions = [DecisionView(site, decision) for decision in reversed(decisions)]
        public = site.disclosure
        self.experiments = [ExperimentView(site, *each) for each in public.experiments.items()]
        self.left_out = public.left_out

    def with_status(self, *statuses: str) -> list[FindingView]:
        return [view for view in self.findings if view.status in statuses]

    @cached_property
    def _by_weight(self) -> list[FindingView]:
        """The current and exploratory findings, strongest evidence first, whatever they found."""
        decided = {
            slug for d in self.decisions if d.status == "accepted" for slug in d.decision.findings
        }

        def weight(view: FindingView) -> list[bool]:
            is_predicted = bool(view.lead and view.lead.result.expect)
            signs = (view.is_on_a_holdout, view.slug in decided, is_predicted)
            return [view.finding.featured, view.status == "current", *signs]

        return sorted(self.with_status("current", "exploratory"), key=weight, reverse=True)

    @cached_property
    def featured(self) -> list[FindingView]:
        """The findings that say `featured: true`, or else the first few current ones."""
        live = [view for view in self._by_weight if view.lead]
        current = [view for view in live if view.status == "current"]
        return [view for view in live if view.finding.featured] or current[:_FEATURED_BY_DEFAULT]

    def topics(self, without: Collection[FindingView] = ()) -> list[Topic]:
        """Group the live findings by topic. Those with no topic come last."""
        groups: dict[str | None, list[FindingView]] = {}
        for view in self._by_weight:
            groups.setdefault(view.topic, []).extend([] if view in without else [view])
        ordered = sorted(groups.items(), key=lambda group: group[0] is None)
        return [Topic(name, views) for name, views in ordered if views]

    @property
    def needing_attention(self) -> list[FindingView]:
        """The findings that the gate blocked or warned about, the blocked ones first."""
        held = (*self.with_status("blocked"), *self.with_status("current", "draft"))
        return [view for view in held if view.checklist.objections]

    @property
    def gate_state(self) -> str:
        if self._site.gate.passed:
            warned = (c.enforced and c.outcome == "warn" for c in self._site.gate.checks)
            return "warned" if any(warned) else "passed"
        return "failed" if any(check.blocks for check in self._site.gate.checks) else "not passed"

    @property
    def gate_passed(self) -> bool:
        return self._site.gate.passed

    @property
    def gate_summary(self) -> str:
        passing, blocked = len(self.with_status("current")), len(self.with_status("blocked"))
        others = sum(c.blocks for c in self._site.gate.checks if c.kind != "finding")
        warned = sum("warned" in view.checklist.raised for view in self.with_status("current"))
        parts = [
            f"{passing} of {counted(passing + blocked, 'current finding')} passed the publish gate."
            if passing + blocked
            else "No finding is current yet.",
            warned and f"{warned} of them {'has' if warned == 1 else 'have'} a warning.",
            others and f"{counted(others, 'check')} on other things failed.",
            self.unreadable and f"{counted(self.unreadable, 'document')} could not be read.",
        ]
        return " ".join(str(part) for part in parts if part)

    @property
    def other_checks(self) -> list[tuple[str, Checklist]]:
        """The checks on decisions, the ledger and the listed files, by subject."""
        site, found = self._site, []
        of_decisions = ((view.mention.title, view.checklist) for view in self.decisions)
        found += [(title, checks) for title, checks in of_decisions if checks.objections]
        for (kind, subject), checks in list(site.disclosure.checks.items()):
            if kind in ("ledger", "file") and any(c.outcome != "not-applicable" for c in checks):
                title = "The ledger" if kind == "ledger" else subject
                found.append((title, Checklist(checks, self._shown, site.disclosure.masked)))
        return found

    def _shown(self, check: Check) -> Check | None:
        return check if self.preview or check.rule == RuleId.SEALED else None

    @property
    def rules(self) -> dict[str, list[Rule]]:
        groups = defaultdict(list)
        for rule in RULES.values():
            groups[str(rule.group)].append(rule)
        return groups

    @cached_property
    def notices(self) -> list[Notice]:
        public = self._site.disclosure
        return [
            Notice(
                amendment,
                _WORDS[amendment.kind],
                public.masked(amendment.reason),
                amendment.instrument and short(amendment.instrument),
                [
                    (name, name in public.rounds)
                    for name in amendment.rounds
                    if public.may_name(name)
                ],
            )
            for amendment in self._site.amendments
        ]

    @property
    def retractions(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.word in ("withdrawn", "removed")]

    @property
    def datasets(self) -> list[DatasetView]:
        return dataset_views(self._site)

    @property
    def updated(self) -> datetime:
        moments = [view.updated for view in self.findings]
        moments += [amendment.created for amendment in self._site.amendments]
        return max(moments, default=datetime.fromtimestamp(0, UTC))


def _slug(view: FindingView) -> str:
    return view.slug
