"""What all pages share: the project, the gate's report, and the rounds as they may be shown."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from benchledger.core.errors import BenchError
from benchledger.core.rule_ids import RuleId
from benchledger.documents.library import Cited, Library, cited_round, cites
from benchledger.documents.records import Finding
from benchledger.gate.apply import check_everything, check_named
from benchledger.gate.check import Check, GateReport
from benchledger.history.looks import Looks, all_looks
from benchledger.ledger.records import Amendment
from benchledger.ledger.workspace import Workspace
from benchledger.report.result_view import ResultView
from benchledger.site import addresses
from benchledger.site.views.checklist import Checklist
from benchledger.site.views.disclosure import Disclosure
from benchledger.site.views.published_round import PublishedRound

_NAME = re.compile(r"\w(?:[\w.-]*\w)?")


@dataclass(frozen=True)
class Withdrawal:
    reason: str
    address: str
    """The page that gives the details."""


@dataclass
class Site:
    workspace: Workspace
    name: str
    description: str
    url: str
    home: str
    """The address of the list of findings."""
    preview: bool
    warnings: list[str] = field(default_factory=list)
    """Warnings that `bench site` prints. They never appear on a page."""
    pictures: dict[str, bytes] = field(default_factory=dict)
    """The images that prose shows, by address."""
    _rounds: dict[str, PublishedRound] = field(default_factory=dict)

    @cached_property
    def library(self) -> Library:
        return Library(self.workspace)

    @cached_property
    def gate(self) -> GateReport:
        try:
            return check_everything(self.workspace, self.library)
        except BenchError as error:
            self.warnings.append(f"The gate could not run, so no finding passes it: {error}")
            return GateReport(passed=False, checks=(), message="The gate could not run.")

    @cached_property
    def disclosure(self) -> Disclosure:
        checks = list(self.gate.checks)
        for slug, finding in self.library.findings.items():
            if self.preview and finding.status == "draft":
                checks += check_named(self.workspace, slug).checks
        return Disclosure(self.library, checks, preview=self.preview)

    @property
    def amendments(self) -> list[Amendment]:
        """The public amendments, newest first."""
        return list(self.disclosure.amendments.values())[::-1]

    @cached_property
    def looks(self) -> list[Looks] | None:
        """The looks at each holdout, or None if they cannot be counted."""
        try:
            return all_looks(self.workspace)
        except BenchError:
            return None

    def round(self, round_id: str) -> PublishedRound:
        """Return a round. Only cited ones are kept in memory, since there can be thousands."""
        if round_id in self._rounds:
            return self._rounds[round_id]
        stored = self.workspace.ledger.rounds[round_id]
        published = PublishedRound(stored, self.disclosure, self.round)
        if published.disclosure.cited_by:
            self._rounds[round_id] = published
        return published

    def checklist(self, checks: Iterable[Check], rounds: Iterable[PublishedRound]) -> Checklist:
        """List the checks on some rounds, with as much of each message as may be shown."""
        listed, public = list(rounds), self.disclosure
        hidden = {metric for each in listed for metric in each.disclosure.hidden_metrics}
        blocked = {finding.slug for finding in public.findings if not public.is_open(finding)}
        # The rule `current` says what a reanalysis would give, and one may be withheld.
        relatives = (other.disclosure for each in listed for other in each.relatives)
        is_foretold = any(other.withheld or other.disputed for other in relatives)

        def shown(check: Check) -> Check | None:
            said = f"{check.message} {check.remedy}"
            names = set(_NAME.findall(said))
            if names & public.drafts and not self.preview:
                return None
            # What the rule `decision` says of grounds and locks quotes no measurement.
            if self.preview or check.outcome == "not-applicable" or check.rule == RuleId.DECISION:
                return check
            if names & blocked or any(metric in said for metric in hidden):
                return None
            if is_foretold and check.rule == RuleId.CURRENT:
                return None
            # A round that cannot be read may be private for all that is known.
            if all(each.fault is None and each.privacy.may_quote_check(check) for each in listed):
                return check
            redacted = check.caveat.redacted if check.caveat else None
            return check.model_copy(update={"message": redacted.message}) if redacted else None

        return Checklist(checks, shown, public.masked)

    def cited_rounds(self, finding: Finding) -> list[PublishedRound]:
        """The rounds that the finding cites and the ledger has, even if damaged."""
        found: dict[str, None] = {}
        for citation in finding.evidence.values():
            with suppress(BenchError):
                found[cited_round(self.workspace, citation).id] = None
        return [self.round(name) for name in found]

    def withdrawal_under(self, finding: Finding) -> Withdrawal | None:
        """Find the withdrawal of one of the finding's rounds, or of the finding itself."""
        for published in self.cited_rounds(finding):
            if published.withdrawal_reason:
                return Withdrawal(published.withdrawal_reason, published.address)
        for removal in (each for each in self.amendments if each.kind == "removal"):
            if cites(finding, removal.rounds):
                return Withdrawal(self.disclosure.masked(removal.reason), "experiments.html")
        if finding.status == "withdrawn":
            return Withdrawal("Its authors withdrew the finding.", addresses.finding(finding.slug))
        return None


def cited_result(site: Site, finding: Finding, cited: Cited) -> ResultView | None:
    """Return a cited result with the finding's waivers and its holdout's looks, if it is shown."""
    published = site.round(cited.stored.id)
    if not (published.is_open and published.disclosure.shows(cited.result)):
        return None
    number = published.view_of(cited.result)
    return replace(
        number,
        waivers=site.disclosure.waivers(finding),
        looks=looks_of(site, cited.stored.id),
        retracted=finding.status == "withdrawn",
    )


def looks_of(site: Site, round_id: str) -> str | None:
    if site.looks is None:
        return "Looks at a holdout could not be counted"
    # A derived round inherits its sources' looks.
    ledger = site.workspace.ledger
    names = {round_id, *(each.id for each in ledger.measured_rounds(ledger.rounds[round_id]))}
    return "; ".join(str(looks) for looks in site.looks if names & {*looks.rounds}) or None
