"""Works out what a decision's page shows."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import chain

from benchledger.core.errors import BenchError
from benchledger.documents.decisions import findings_when_taken, is_historical, shown, then_and_now
from benchledger.documents.records import Decision, Finding
from benchledger.report.charts.chart import Chart
from benchledger.report.result_view import ResultView
from benchledger.site.views.figures import RoundFigures
from benchledger.site.views.finding import FindingView
from benchledger.site.views.prose import Prose
from benchledger.site.views.site import Site


class DecisionView:
    def __init__(self, site: Site, decision: Decision, views: Mapping[str, FindingView]) -> None:
        """`views` has the findings that have a page, by slug."""
        self._site, self.decision, library, public = site, decision, site.library, site.public
        [self.mention] = public.mentions([decision])
        self.is_held_back = decision.status != "draft" and not public.is_chosen(decision)
        self.grounds = [views[slug] for slug in decision.findings if slug in views]
        self.locks = [(lock.file, lock.key, shown(lock.value, lock.key)) for lock in decision.locks]
        self.successors = public.mentions(library.superseded_by(decision))
        earlier = filter(None, map(library.decisions.get, decision.supersedes))
        self.predecessors = public.mentions(earlier)
        rounds = [each for view in self.grounds for each in view.rounds]
        self.checklist = site.checklist("decision", decision.slug, rounds)

        then = findings_when_taken(library, decision)
        self.prose = Prose(site, decision, then)
        self.has_new_evidence = any(_cited(then[v.slug]) != _cited(v.finding) for v in self.grounds)
        both = (*(view.finding for view in self.grounds), *then.values())
        withdrawals = (site.withdrawal_under(each) for each in both if each.status != "draft")
        self.withdrawals = list(dict.fromkeys(filter(None, withdrawals)))
        plans = (each.plan for finding in then.values() for each in site.cited_rounds(finding))
        last_day = decision.date + timedelta(days=1)  # The date is in its author's time zone.
        is_later = any(plan and plan.created.date() > last_day for plan in plans)
        self.has_later_evidence = decision.is_taken and is_later
        self.is_historical, self.then_and_now = False, []
        with suppress(BenchError):
            self.is_historical = is_historical(library, decision)
            if self.is_historical or self.has_new_evidence:
                self.then_and_now = self._then_and_now()

        open_findings = (then[view.slug] for view in self.grounds if view.is_open)
        self._rounds_then = [r for f in open_findings for r in site.cited_rounds(f) if r.is_open]
        arms = (decision.chosen_among(each.experiment.arms) for each in self._rounds_then)
        arm = next(filter(None, arms), None)
        if decision.chosen and self._rounds_then and not arm:
            site.warnings.append(f"{decision.path}: `chosen` names no arm of the cited rounds.")
        self.chosen = None if decision.status == "rejected" else arm

    @property
    def chart(self) -> Chart | None:
        """A chart of quality against cost for a choice among arms, or else of a cited ranking."""
        figures = (RoundFigures(each, each.headline) for each in self._rounds_then if each.headline)
        ranked = (v.charts[0] for v in self.grounds if v.ranking and not self.has_new_evidence)
        return next(filter(None, chain((f.trade_off(self.chosen) for f in figures), ranked)), None)

    def _then_and_now(self) -> list[tuple[ResultView, ResultView | None, bool]]:
        site, rows = self._site, []
        for finding, then, now, is_comparable in then_and_now(site.library, self.decision):
            number = site.cited_number(finding, then)
            if number and site.public.is_open(site.library.findings[finding.slug]):
                later = site.round(now.stored.id).numbers.get(now.result.id) if now else None
                rows.append((number, later, is_comparable))
        return rows


def _cited(finding: Finding) -> set[tuple[str, str]]:
    return {(citation.round, citation.result) for citation in finding.evidence.values()}
