"""Works out what a finding's page shows, and its entry on other pages."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from functools import cached_property
from itertools import dropwhile

from markupsafe import Markup

from benchledger.analysis.ranking import FEWEST_ARMS, cost_metric
from benchledger.core import numbers
from benchledger.core.rule_ids import RuleId
from benchledger.documents.library import Cited
from benchledger.documents.records import Finding
from benchledger.report.audit import UNAUDITED
from benchledger.report.charts.chart import Chart, IntervalChart, Plot
from benchledger.report.charts.intervals import comparable, intervals, with_bars
from benchledger.report.result_view import ResultTable, ResultView
from benchledger.site import addresses
from benchledger.site.views.checklist import Checklist
from benchledger.site.views.disclosure import Mention
from benchledger.site.views.experiment import StepView, steps_in
from benchledger.site.views.matrix_table import matrix_of
from benchledger.site.views.prose import conditions_in, looked_up_in, prose, sentence
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.round import RoundRecord
from benchledger.site.views.round_figures import (
    CurveFigure,
    RankingFigure,
    RoundFigures,
    ranking_figure,
    spending_by_arm,
    trade_off_of,
)
from benchledger.site.views.site import Site, cited_result, looks_of

_MOST_HEADLINES = 4
_MOST_LEVELS = 8
_MOST_MAIN_LIMITS = 2
_MOST_SIBLINGS = 20


@dataclass(frozen=True)
class Sibling:
    id: str
    status: str | None
    number: ResultView | None


class CitedRound:
    """One open round that a finding cites."""

    def __init__(self, site: Site, published: PublishedRound, cited: list[ResultView]) -> None:
        self.round = published
        self.record = RoundRecord(published)
        self.figures = RoundFigures(published, {n.result.metric for n in cited}, cited[0])
        self.matrix = matrix_of(published)
        self.looks = looks_of(site, published.id) or "not a holdout"
        found = [site.disclosure.siblings(Cited(published.stored, n.result)) for n in cited]
        self.knows_siblings = None not in found
        siblings = dict.fromkeys(name for names in found for name in names or ())
        self.older_siblings = max(0, len(siblings) - _MOST_SIBLINGS)
        newest = list(siblings)[-_MOST_SIBLINGS:]
        self.siblings = [
            Sibling(each.id, each.status, each.counterpart(cited[0]))
            for each in map(site.round, newest)
        ]


class FindingView:
    """A finding as its page shows it.

    Of a finding that is not open, only `slug`, `mention`, `status` and `checklist` say much.
    """

    def __init__(self, site: Site, finding: Finding) -> None:
        self._site = site
        self.finding = finding
        self.slug = finding.slug
        self.mention = site.disclosure.mention(finding)
        self.status = self.mention.status
        self.topic = finding.topic
        self.rounds = site.cited_rounds(finding)
        is_withdrawn = self.status == "historical" and site.withdrawal_under(finding)
        self.shown_status = "withdrawn" if is_withdrawn else self.status
        """The status, except that a historical finding on a withdrawn round is `withdrawn`."""
        self.is_open = site.disclosure.is_open(finding)
        self.badge = addresses.badge(finding.slug)

    @cached_property
    def numbers(self) -> dict[str, ResultView]:
        evidence = self._site.disclosure.evidence[self.slug] if self.is_open else {}
        found = {name: cited_result(self._site, self.finding, c) for name, c in evidence.items()}
        return {name: number for name, number in found.items() if number}

    @property
    def headlines(self) -> list[ResultView]:
        """The results that the feed gives: all of them if there are few, or else the first."""
        cited = list(self.numbers.values())
        return cited if len(cited) <= _MOST_HEADLINES else cited[:1]

    @cached_property
    def lead(self) -> ResultView | None:
        """The first result that the summary gives, or else the first that is cited."""
        summary = self.finding.summary_as_body()
        given = looked_up_in(self._site, summary) if summary and self.numbers else []
        names = [name for name in self.numbers if name in given] or list(self.numbers)
        return self.numbers[names[0]] if names else None

    def lead_for(self, arm: str | None) -> ResultView | None:
        """The result to give beside a decision that chose `arm`."""
        if self.lead is None or arm is None:
            return self.lead
        metric, rest = self.lead.result.metric, self._site.round(self.lead.round).numbers.values()
        levels = (n for n in rest if n.result.kind == "level" and not n.result.slice)
        candidates = (self.lead, *self.numbers.values(), *levels)
        about = (n for n in candidates if arm in n.result.arms and n.result.metric == metric)
        return next(about, self.lead)

    @cached_property
    def ranking(self) -> RankingFigure | None:
        """Its ranking, if that is what it cites first."""
        if not self.numbers:
            return None
        cited = self._site.disclosure.evidence[self.slug][next(iter(self.numbers))]
        published = self._site.round(cited.stored.id)
        return ranking_figure(published, cited.ranking) if cited.ranking else None

    @cached_property
    def crossing(self) -> CurveFigure | None:
        """Its arms' curves if they cross, unless it cites only one point or slice of them."""
        if self.lead is None or (self.lead.result.slice and len(self.numbers) == 1):
            return None
        return self._figures(self.lead).crossing

    @property
    def sentence(self) -> str:
        """What stands in for a summary. It has no full stop."""
        if self.crossing:
            return self.crossing.crossing
        if self.ranking:
            return self.ranking.sentence
        return self.lead.sentence if self.lead else ""

    @cached_property
    def summary(self) -> Markup | None:
        """The author's summary as HTML. The conditions of its numbers are in `notes`."""
        summary = self.finding.summary_as_body()
        return sentence(self._site, summary) if summary else None

    @cached_property
    def notes(self) -> list[str]:
        """The conditions that must be shown with the summary and the main result."""
        summary = self.finding.summary_as_body()
        own = self.lead.conditions if self.lead else []
        if self.lead and self.lead.estimate_note and self.crossing:
            own = own[1:]  # The note is about a change, which a crossing does not give.
        return list(dict.fromkeys([*own, *(conditions_in(self._site, summary) if summary else ())]))

    @property
    def chart(self) -> Chart | None:
        """The picture of what it claims."""
        return next(iter(self.charts), None)

    @cached_property
    def charts(self) -> list[Chart]:
        """The picture of what it claims, then any others that its page shows unfolded."""
        if (lead := self.lead) is None:
            return []
        figures = self._figures(lead)
        own = self.ranking.chart if self.ranking else self._intervals(_MOST_HEADLINES)
        suite = [] if self.ranking and not lead.result.averaged_over else figures.suite
        if suite and own and len(own.rows) == 1:
            own = None  # It would only repeat the suite's first row.
        crossing = self.crossing.chart if self.crossing else None
        # A ranking claims something of every arm, and a difference only of two.
        claimed = [*figures.grid, own, *suite] if self.ranking else [*suite, own, *figures.grid]
        curves = (each.chart for cited in self.evidence for each in cited.figures.curves)
        others = [*figures.formula, *(chart for chart in curves if chart != crossing)]
        others += figures.run_orders[:1] if figures.sittings else []
        candidates: list[Chart | None] = [crossing, self._trade_off, *claimed, *others]
        charts = filter(None, candidates)
        return [_struck(chart) if lead.retracted else chart for chart in charts]

    @property
    def card_chart(self) -> Chart | None:
        """The picture for the home page, where there is room for only one difference."""
        chart = self.chart
        return self._intervals(1) if isinstance(chart, IntervalChart) and chart.bars else chart

    @property
    def chart_notes(self) -> list[str]:
        """The conditions that must go with `chart`, apart from those in its caption."""
        chart, cited = self.chart, list(self.numbers.values())
        shown = [number for number in cited if chart and number in chart.numbers]
        notes = dict.fromkeys([*self.notes, *(note for n in shown for note in n.provisos)])
        is_captioned = (
            self.lead
            and chart
            and self.lead.estimate_note
            and self.lead.estimate_note in chart.caption
        )
        said = self.lead.conditions[:1] if self.lead and is_captioned else []
        return [note for note in notes if note not in said]

    def _figures(self, main: ResultView) -> RoundFigures:
        return RoundFigures(self._site.round(main.round), [main.result.metric], main)

    def _intervals(self, most: int) -> IntervalChart | None:
        """The main result, above the others that are cited on its scale."""
        groups = comparable(sorted(self.numbers.values(), key=lambda n: n is not self.lead))
        if not groups:
            return None
        # A level means little alone, so it keeps its company however little room there is.
        first = groups[0][0]
        group = groups[0][: most if first.result.baseline else _MOST_LEVELS]
        samples = [f"on {n.sample}" if n.sample != first.sample else "" for n in group]
        chart = intervals(group, notes=samples, remark=first.estimate_note or "")
        return with_bars(chart, spending_by_arm(self._site.round(first.round), first.result))

    @property
    def _trade_off(self) -> Plot | None:
        """Quality against cost, if a decision chose among its arms, or it ranks and prices them."""
        assert self.lead is not None
        published, cited = self._site.round(self.lead.round), self.numbers.values()
        decisions = [
            decision
            for decision in self._site.library.decisions_on(self.finding)
            if self._site.disclosure.is_chosen(decision)
            if self._site.library.status_of(decision) in ("accepted", "proposed")
        ]
        chosen = (each.chosen_among(published.experiment.arms) for each in decisions)
        chart = trade_off_of(published, next(filter(None, chosen), None))
        is_among_many = (
            self.ranking or len({a for n in cited for a in n.result.arms}) >= FEWEST_ARMS
        )
        metrics = {number.result.metric for number in cited}
        is_quality = self.lead.result.better == "higher"
        weighs_cost = self.ranking and is_quality and cost_metric(published.all_results) in metrics
        return chart if is_among_many and (decisions or weighs_cost) else None

    @cached_property
    def later_steps(self) -> list[StepView]:
        """The lasting moves of a cited arm's metric since the cited round, newest first."""
        found, public = dict[str, StepView](), self._site.disclosure
        for number in self.numbers.values():
            experiment = self._site.round(number.round).experiment_name
            later = list(dropwhile(number.round.__ne__, public.experiments[experiment]))
            for step in steps_in(self._site, experiment):
                level, cited = step.level.result, number.result
                is_same = level.metric == cited.metric and level.slice in (None, cited.slice)
                if is_same and level.arm in cited.arms and step.after in later[1:]:
                    found[f"{step.after} {level.id}"] = step
        return list(found.values())

    @property
    def is_on_a_holdout(self) -> bool:
        return any(number.looks for number in self.numbers.values())

    @property
    def trust(self) -> list[str]:
        """How far the first result can be trusted, beyond what the gate says."""
        if (lead := self.lead) is None:
            return []
        record = next(each.record for each in self.evidence if each.round.id == lead.round)
        timing = [claim.timing for claim in record.predictions if claim.name == lead.result.id]
        return [*timing, lead.sample, f"noise floor {lead.floor}", *self._audit_facts]

    @property
    def _audit_facts(self) -> list[str]:
        """Say whether the judge was audited. An audit that found favour is no reason for trust."""
        caveats = (caveat for n in self.numbers.values() for caveat in n.result.caveats)
        if any(caveat.rule == RuleId.JUDGE for caveat in caveats):
            return ["an audit found that a judge moves this result"]
        audits = [
            [r.audit for r in self._site.round(n.round).all_results if r.metric == n.result.metric]
            for n in self.numbers.values()
            if n.result.judge or n.result.audit
        ]
        found = [next(filter(None, each), None) for each in audits]
        if None in found:
            return [UNAUDITED[0].lower() + UNAUDITED[1:].removesuffix(".")]
        sizes = [audit.n_items for audit in found if audit]
        return [f"the judge was audited on {numbers.counted(min(sizes), 'item')}"] if sizes else []

    @property
    def commands(self) -> list[str]:
        again = (command for each in self.evidence for command in each.record.commands)
        return ["bench verify", f"bench publish-gate {self.slug}", *again]

    @property
    def cited(self) -> list[ResultTable]:
        """The cited results, in one table for each round."""
        numbers = self.numbers.values()
        return [ResultTable([n for n in numbers if n.round == e.round.id]) for e in self.evidence]

    @property
    def updated(self) -> datetime:
        """When it last changed, going by the ledger alone so that builds are reproducible."""
        moments = [published.plan.created for published in self.rounds if published.plan]
        moments += [
            published.withdrawal.created for published in self.rounds if published.withdrawal
        ]
        if self.finding.date:
            moments.append(datetime.combine(self.finding.date, time(), UTC))
        return max(moments, default=datetime.fromtimestamp(0, UTC))

    @cached_property
    def failed_predictions(self) -> list[str]:
        """The failed claims of its rounds, except the main result, which shows its own outcome."""
        rounds = self.rounds if self.is_open else []
        claims = (
            each.privacy.result(result)
            for each in rounds
            for result in each.all_results
            if result.standing == "claim"
        )
        lead = self.lead and self.lead.result.id
        return [claim.id for claim in claims if claim.held is False and claim.id != lead]

    @cached_property
    def prose(self) -> Markup:
        return prose(self._site, self.finding)

    @cached_property
    def evidence(self) -> list[CitedRound]:
        return [
            CitedRound(self._site, published, cited)
            for published in self.rounds
            if (
                cited := [
                    number for number in self.numbers.values() if number.round == published.id
                ]
            )
        ]

    @property
    def lost(self) -> list[str]:
        """The names of the citations that lead to no result."""
        return [name for name in self.finding.evidence if name not in self.numbers]

    @cached_property
    def limits(self) -> list[str]:
        """What the evidence does not show, the gravest first."""
        cited = self.numbers.values()
        found = [*self._grave_limits, *(limit for n in cited for limit in _limits(n))]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def main_limits(self) -> list[str]:
        """The limits on the first screen: its chart's conditions, and the gravest others."""
        notes = self.chart_notes
        gravest = [limit for limit in self._grave_limits if limit not in notes]
        return [*notes, *gravest[:_MOST_MAIN_LIMITS]]

    @cached_property
    def _grave_limits(self) -> list[str]:
        cited = self.numbers.values()
        caveats = (c for number in cited for c in number.result.caveats if c.severity != "note")
        doubts = _doubts(self.lead) if self.lead else []
        found = [*(caveat.message for caveat in caveats), self.finding.asymmetry, *doubts]
        return list(dict.fromkeys(filter(None, found)))

    @property
    def has_breakdown(self) -> bool:
        return any(each.matrix or each.figures.slices for each in self.evidence)

    @cached_property
    def checklist(self) -> Checklist:
        checks = self._site.disclosure.checks["finding", self.slug]
        return self._site.checklist(checks, self.rounds) if self.is_open else Checklist(checks)

    @property
    def relations(self) -> list[tuple[str, Mention]]:
        library, disclosure, finding = self._site.library, self._site.disclosure, self.finding

        def named(slugs: tuple[str, ...]) -> list[Finding]:
            return [library.findings[slug] for slug in slugs if slug in library.findings]

        related = {
            "Superseded by": library.superseded_by(finding),
            "Corrected by": library.corrected_by(finding),
            "Supersedes": named(finding.supersedes),
            "Corrects": named(finding.corrects),
        }
        found = [(how, m) for how, others in related.items() for m in disclosure.mentions(others)]
        decisions = disclosure.mentions_of_decisions(library.decisions_on(finding))
        return [*found, *(("Grounds for", mention) for mention in decisions)]


def _struck(chart: Chart) -> Chart:
    """Strike out the numbers of a withdrawn finding's chart, including those it does not cite."""
    if isinstance(chart, Plot):
        return replace(chart, numbers=[replace(each, retracted=True) for each in chart.numbers])
    rows = [replace(row, number=replace(row.number, retracted=True)) for row in chart.rows]
    return replace(chart, rows=rows)


def _limits(number: ResultView) -> list[str]:
    caveats = (caveat.message for caveat in number.result.caveats)
    subset = [f"It was measured on {number.sample}, not on the whole dataset."] * number.is_subset
    return [number.result.qualifier or "", *subset, *_doubts(number), *caveats]


def _doubts(number: ResultView) -> list[str]:
    result, found = number.result, []
    if result.verdict == "inconclusive":
        found.append(f"Inconclusive does not mean that there is no difference ({number.subject}).")
        if result.resolvable is not None:
            size = numbers.change(result, result.resolvable, signed=False)
            found[-1] += f" The round could not have resolved less than {size}."
    if result.standing in ("exploratory", "post-hoc"):
        found.append(f"No claim in the plan named this slice ({number.subject}).")
    return found
