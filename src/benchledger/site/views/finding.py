"""A finding's page, and its entry on the others."""

from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cached_property

from markupsafe import Markup

from benchledger.core import numbers
from benchledger.core.ranking import HOW_TO_READ
from benchledger.core.rule_ids import RuleId
from benchledger.documents.library import Cited
from benchledger.documents.records import Finding
from benchledger.history.siblings import quantity
from benchledger.report.audit import UNAUDITED
from benchledger.site import addresses
from benchledger.site.figures.intervals import Bar, Intervals, bars, comparable, intervals
from benchledger.site.views.checklist import Checklist
from benchledger.site.views.disclosure import Mention
from benchledger.site.views.prose import conditions_in, prose, sentence
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.results import ResultTable, ResultView
from benchledger.site.views.round import RoundRecord
from benchledger.site.views.round_figures import (
    RankingFigure,
    RoundFigures,
    analyses_figures,
    matrix_of,
    ranking_figure,
    spending_by_arm,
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


@dataclass(frozen=True)
class Picture:
    bars: list[Bar]
    intervals: Intervals
    notes: list[str]
    caption: str = ""

    @property
    def title(self) -> str:
        figure = self.intervals
        name = numbers.metric_name(figure.like)
        return figure.with_direction(name) if self.bars else figure.axis_title


class CitedRound:
    """One open round that a finding cites."""

    def __init__(self, site: Site, published: PublishedRound, cited: list[ResultView]) -> None:
        self.round = published
        self.record = RoundRecord(published)
        self.figures = RoundFigures(published, {number.result.metric for number in cited})
        self.matrix = matrix_of(published)
        self.analyses = analyses_figures(cited[0])
        self.looks = looks_of(site, published.id) or "not a holdout"
        found = [site.disclosure.siblings(Cited(published.stored, n.result)) for n in cited]
        self.knows_siblings = None not in found
        siblings = dict.fromkeys(name for names in found for name in names or ())
        self.older_siblings = max(0, len(siblings) - _MOST_SIBLINGS)
        newest = list(siblings)[-_MOST_SIBLINGS:]
        self.siblings = [_sibling(site.round(name), cited[0]) for name in newest]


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
        """What rests on a withdrawn round was not true of its day either."""
        self.is_open = site.disclosure.is_open(finding)
        self.badge = addresses.badge(finding.slug)

    @cached_property
    def numbers(self) -> dict[str, ResultView]:
        evidence = self._site.disclosure.evidence[self.slug] if self.is_open else {}
        found = {name: cited_result(self._site, self.finding, c) for name, c in evidence.items()}
        return {name: number for name, number in found.items() if number}

    @property
    def headlines(self) -> list[ResultView]:
        """What the badge and the feed speak of: the first of many, or all of a few."""
        cited = list(self.numbers.values())
        return cited if len(cited) <= _MOST_HEADLINES else cited[:1]

    @property
    def lead(self) -> ResultView | None:
        return next(iter(self.numbers.values()), None)

    @cached_property
    def _ranking(self) -> RankingFigure | None:
        """Where that is what it cites first."""
        if not self.numbers:
            return None
        cited = self._site.disclosure.evidence[self.slug][next(iter(self.numbers))]
        published = self._site.round(cited.stored.id)
        return ranking_figure(published, cited.ranking) if cited.ranking else None

    @property
    def sentence(self) -> str:
        """In place of a summary."""
        if self._ranking:
            return self._ranking.sentence
        return self.lead.sentence if self.lead else ""

    @cached_property
    def summary(self) -> Markup | None:
        """The author's. Its numbers' conditions are among `notes`."""
        summary = self.finding.summary_as_body()
        return sentence(self._site, summary) if summary else None

    @cached_property
    def notes(self) -> list[str]:
        """What must go with the summary and the first result."""
        summary = self.finding.summary_as_body()
        own = self.lead.conditions if self.lead else []
        return list(dict.fromkeys([*own, *(conditions_in(self._site, summary) if summary else ())]))

    def picture(self, most: int) -> Picture | None:
        """The first result, beside the others that are cited on its scale."""
        if self._ranking:
            return Picture([], self._ranking.figure, self.notes, HOW_TO_READ)
        groups = comparable(list(self.numbers.values()))
        if not groups:
            return None
        # A level means little alone, so it keeps its company however little room there is.
        first = groups[0][0]
        group = groups[0][: most if first.result.baseline else _MOST_LEVELS]
        samples = [f"on {n.sample}" * (n.sample != first.sample) for n in group]
        provisos = (proviso for number in group for proviso in number.provisos)
        notes = [n for n in dict.fromkeys([*self.notes, *provisos]) if n != first.estimate_note]
        figure = intervals(group, len(group), notes=samples)
        spent = spending_by_arm(self._site.round(first.round), first.result)
        return Picture(bars(first.result, spent), figure, notes, first.estimate_note or "")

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
        """One table for each round."""
        numbers = self.numbers.values()
        return [ResultTable([n for n in numbers if n.round == e.round.id]) for e in self.evidence]

    @property
    def updated(self) -> datetime:
        """From the ledger alone, so that the same ledger gives the same feed."""
        moments = [published.plan.created for published in self.rounds if published.plan]
        moments += [
            published.withdrawal.created for published in self.rounds if published.withdrawal
        ]
        if self.finding.date:
            moments.append(datetime.combine(self.finding.date, time(), UTC))
        return max(moments, default=datetime.fromtimestamp(0, UTC))

    @cached_property
    def failed_predictions(self) -> list[str]:
        """Other than the first result, which shows its own outcome."""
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
        """For the first screen: all that must go with its picture, and the gravest of the rest."""
        picture = self.picture(_MOST_HEADLINES)
        notes = picture.notes if picture else self.notes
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


def _sibling(published: PublishedRound, like: ResultView) -> Sibling:
    wanted = quantity(like.result)
    same = (number for number in published.numbers.values() if quantity(number.result) == wanted)
    return Sibling(published.id, published.status, next(same, None))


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
