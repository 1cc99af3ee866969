"""Works out what a decision's page shows."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain

from markupsafe import Markup

from benchledger.core.errors import BenchError
from benchledger.documents.locks import shown
from benchledger.documents.records import Decision, Finding
from benchledger.documents.standing import findings_when_taken, is_historical, then_and_now
from benchledger.report.charts.chart import Chart
from benchledger.report.result_view import ResultView
from benchledger.site.views.checklist import Checklist
from benchledger.site.views.disclosure import Mention
from benchledger.site.views.finding import FindingView
from benchledger.site.views.prose import prose
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.round_figures import trade_off_of
from benchledger.site.views.site import Site, Withdrawal, cited_result


@dataclass(frozen=True)
class Pair:
    then: ResultView
    now: ResultView | None
    comparable: bool


class DecisionView:
    def __init__(self, site: Site, decision: Decision) -> None:
        self._site = site
        self.decision = decision
        self.mention = site.disclosure.mention_decision(decision)
        self.status = self.mention.status
        self.is_held_back = decision.status != "draft" and not site.disclosure.is_chosen(decision)
        under = site.library.findings_under(decision)
        self.grounds = [FindingView(site, f) for f in under if f.slug in site.disclosure.evidence]
        self.locks = [(lock, shown(lock.value, lock.key)) for lock in decision.locks]

    @cached_property
    def prose(self) -> Markup:
        return prose(self._site, self.decision, self._findings_then)

    @cached_property
    def _findings_then(self) -> dict[str, Finding]:
        return findings_when_taken(self._site.library, self.decision)

    @cached_property
    def _rounds_then(self) -> list[PublishedRound]:
        """The rounds on which it was taken, as far as their findings are shown."""
        site = self._site
        shown = (self._findings_then[view.slug] for view in self.grounds if view.is_open)
        return [each for finding in shown for each in site.cited_rounds(finding) if each.is_open]

    @cached_property
    def chosen(self) -> str | None:
        """The arm that it chose, if that is known."""
        arms = (self.decision.chosen_among(each.experiment.arms) for each in self._rounds_then)
        arm = next(filter(None, arms), None)
        if self.decision.chosen and self._rounds_then and not arm:
            self._site.warnings.append(
                f"{self.decision.path}: `chosen` names no arm of the rounds that it rests on."
            )
        return None if self.decision.status == "rejected" else arm

    @cached_property
    def chart(self) -> Chart | None:
        """Quality against cost for a choice among arms, or else the ranking that it rests on."""
        charts = (trade_off_of(each, self.chosen) for each in self._rounds_then)
        grounds = () if self.has_new_evidence else self.grounds
        ranked = (view.chart for view in grounds if view.ranking)
        return next(filter(None, chain(charts, ranked)), None)

    @property
    def withdrawals(self) -> list[Withdrawal]:
        """The withdrawals of its evidence, either today's or that on which it was taken."""
        findings = (*(view.finding for view in self.grounds), *self._findings_then.values())
        published = (finding for finding in findings if finding.status != "draft")
        return list(dict.fromkeys(filter(None, map(self._site.withdrawal_under, published))))

    @property
    def has_new_evidence(self) -> bool:
        """Whether one of its findings has changed its citations since the decision was taken."""
        then = self._findings_then
        return any(_cited(then[view.slug]) != _cited(view.finding) for view in self.grounds)

    @property
    def has_later_evidence(self) -> bool:
        """Whether its numbers come from a round that was recorded after its date."""
        plans = (
            each.plan for f in self._findings_then.values() for each in self._site.cited_rounds(f)
        )
        # A day's grace, since the date is in its author's time zone.
        last_day = self.decision.date + timedelta(days=1)
        is_taken = self.decision.is_taken
        return is_taken and any(plan and plan.created.date() > last_day for plan in plans)

    @cached_property
    def is_historical(self) -> bool:
        try:
            return is_historical(self._site.library, self.decision)
        except BenchError:
            return False

    @cached_property
    def then_and_now(self) -> list[Pair]:
        site, pairs = self._site, []
        try:
            is_dated = self.is_historical or self.has_new_evidence
            found = list(then_and_now(site.library, self.decision)) if is_dated else []
        except BenchError:
            return []
        for each in found:
            then = cited_result(site, each.finding, each.then)
            if then and site.disclosure.is_open(site.library.findings[each.finding.slug]):
                later = each.now
                now = site.round(later.stored.id).numbers.get(later.result.id) if later else None
                pairs.append(Pair(then, now, each.comparable))
        return pairs

    @property
    def successors(self) -> list[Mention]:
        newer = self._site.library.superseded_by(self.decision)
        return self._site.disclosure.mentions_of_decisions(newer)

    @cached_property
    def chain(self) -> list[tuple[Decision, Mention]]:
        """This decision with those that it replaced or was replaced by, oldest first."""
        library = self._site.library
        found = {self.decision.slug: self.decision}
        waiting = [self.decision]
        for each in waiting:
            older = (library.decisions[s] for s in each.supersedes if s in library.decisions)
            new = [d for d in (*older, *library.superseded_by(each)) if d.slug not in found]
            found |= {decision.slug: decision for decision in new}
            waiting += new
        shown = (d for d in found.values() if d.slug in self._site.disclosure.decisions)
        ordered = sorted(shown, key=lambda d: (d.date, len(d.supersedes), d.slug))
        mention = self._site.disclosure.mention_decision
        return [(decision, mention(decision)) for decision in ordered] if ordered[1:] else []

    @property
    def checklist(self) -> Checklist:
        site, checks = self._site, self._site.disclosure.checks["decision", self.decision.slug]
        return site.checklist(checks, (each for view in self.grounds for each in view.rounds))


def _cited(finding: Finding) -> set[tuple[str, str]]:
    return {(citation.round, citation.result) for citation in finding.evidence.values()}
