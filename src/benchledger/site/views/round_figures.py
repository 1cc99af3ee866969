"""Chooses the charts of a round."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import isnan

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.curves import Curves, curves
from benchledger.analysis.errata import with_errata
from benchledger.analysis.ranking import HOW_TO_READ, Ranking, rankings
from benchledger.core import numbers
from benchledger.core.result import Audit, Result, slice_label
from benchledger.report.audit import cautions, correction, errors_table, labelled
from benchledger.report.charts.axes import category_axis, number_axis
from benchledger.report.charts.chart import IntervalChart, Plot
from benchledger.report.charts.intervals import comparable, intervals
from benchledger.report.charts.plots import curve, distribution, run_order
from benchledger.report.charts.trade_off import Option, trade_off
from benchledger.report.result_view import ResultView
from benchledger.site import addresses
from benchledger.site.views.formula_figures import formula_charts
from benchledger.site.views.matrix_table import costs_of, shown_matrix
from benchledger.site.views.published_round import PublishedRound
from benchledger.spec.shorthand import value_names

_MOST_OF_A_KIND = 4
_MOST_ROWS = 16
_MOST_RANKINGS = 8
_MOST_CROSSINGS = 2
_MOST_LINES = 8
_BY_CHANCE = (
    "These were not predicted and are not gated. Among many slices, some stand out by chance."
)


@dataclass(frozen=True)
class RankingFigure:
    anchor: str
    chart: IntervalChart
    sentence: str


@dataclass(frozen=True)
class CurveFigure:
    chart: Plot
    metric: str
    crossing: str
    """Says where the main result's arms are shown to cross. Empty if they are not."""


@dataclass(frozen=True)
class AuditFigure:
    chart: IntervalChart
    """The judge's result, above the corrected one."""
    errors: list[tuple[str, ...]]
    """Each arm, with its false passes and false fails."""


class RoundFigures:
    def __init__(
        self, published: PublishedRound, metrics: Collection[str], main: ResultView | None = None
    ) -> None:
        """Only `metrics` are drawn. A chart of one result is of `main`, or else of the headline."""
        self._round = published
        own = [number for number in published.numbers.values() if number.result.metric in metrics]
        self._numbers = [number for number in own if number.result.kind == "difference"] or own
        self._metrics = list(dict.fromkeys(number.result.metric for number in own))
        self._main = (main or published.headline) if own else None

    @property
    def forests(self) -> list[IntervalChart]:
        leading = [n for n in self._numbers if n.result.is_leading]
        return [intervals(each, most=_MOST_ROWS) for each in comparable(leading)[:_MOST_OF_A_KIND]]

    @property
    def slices(self) -> list[IntervalChart]:
        """The main result by slice. The matrix shows the other arms."""
        # A suite's datasets and the points of a curve have charts of their own.
        drawn = {self._main and self._main.result.averaged_over, self._round.experiment.axis}
        sliced = [
            number
            for tag, number in self._main_by_slice()
            if tag not in drawn and number.result.standing in ("exploratory", "post-hoc")
        ]
        return [intervals(each, most=_MOST_ROWS, remark=_BY_CHANCE) for each in comparable(sliced)]

    @property
    def suite(self) -> list[IntervalChart]:
        """The main result's average, above each dataset or group with its own scores."""
        if (main := self._main) is None or not (over := main.result.averaged_over):
            return []
        groups = [number for tag, number in self._main_by_slice() if tag == over]
        if not comparable([main, *groups]):
            return []
        names = [(number.result.slice or {})[over] for number in groups]
        shares = (numbers.percent(main.result.weights.get(name, 0)) for name in names)
        chart = intervals(
            [main, *(replace(number, retracted=main.retracted) for number in groups)],
            title=f"{main.subject}, by {over}",
            labels=["Weighted average", *map("{}, weight {}%".format, names, shares)],
            notes=[number.arm_values for number in (main, *groups)],
            remark="The first row is the weighted average of the others, which are exploratory.",
        )
        return [chart]

    @property
    def rankings(self) -> list[RankingFigure]:
        found = (r for r in rankings(self._round.all_results) if r.metric in self._metrics)
        figures = (ranking_figure(self._round, ranking) for ranking in found)
        return [figure for figure in figures if figure][:_MOST_RANKINGS]

    @property
    def curves(self) -> list[CurveFigure]:
        published = self._round
        found = curves(published.experiment, published.all_results)
        shown = (c for c in found if c.metric not in published.disclosure.disputed)
        return [self._curve(c) for c in shown if c.metric in self._metrics][:_MOST_OF_A_KIND]

    @property
    def crossing(self) -> CurveFigure | None:
        """The main metric's curves if they cross, since an average over them then says little."""
        metric = self._main and self._main.result.metric
        return next((each for each in self.curves if each.crossing and each.metric == metric), None)

    @property
    def audits(self) -> list[AuditFigure]:
        leading = (n for n in self._numbers if n.result.is_leading)
        figures = [_audit_figure(n, n.result.audit) for n in leading if n.result.audit]
        return figures[:_MOST_OF_A_KIND]

    @property
    def analyses(self) -> list[IntervalChart]:
        """The main result above what the other analyses of its answers make of it."""
        if (main := self._main) is None or main.result.value is None:
            return []
        views = (
            ResultView(
                each.result, each.round, gated=each.gated, withdrawn=each.withdrawn, made=each.made
            )
            for each in main.relatives
            if each.result
        )
        rows = [main, *(view for view in views if len(comparable([main, view])) == 1)]
        if len(rows) == 1:
            return []
        chart = intervals(
            rows,
            title=f"Every analysis of the same answers, on {main.subject}",
            labels=self._names_of_analyses(rows),
            notes=["shown here", *("withdrawn" if row.withdrawn else "" for row in rows[1:])],
            remark="Nothing was run again: only the grading or the analysis differs.",
        )
        return [chart]

    @property
    def run_orders(self) -> list[Plot]:
        scores, sittings = self._round.run_scores, self.sittings
        return [run_order(scores, each, sittings) for each in self._measured()[:2] if scores[1:]]

    @property
    def sittings(self) -> dict[int, str]:
        """For a top-up or a pool: each sitting's number and date, by its first run's position."""
        stored = self._round.stored
        firsts = {run.source: run for run in reversed(stored.plan.schedule)}
        found = {}
        for number, source in enumerate(sorted(firsts) if len(firsts) > 1 else (), 1):
            started = stored.run_record(firsts[source]).started
            date = f", {started:%Y-%m-%d}" if started else ""
            found[firsts[source].position] = f"sitting {number}{date}"
        return found

    @property
    def formula(self) -> list[Plot]:
        return formula_charts(self._round, self._main)

    @property
    def grid(self) -> list[Plot]:
        """For a `matrix`: the main metric along one factor, with a line for the other values."""
        experiment, main = self._round.experiment, self._main
        names = {f: own for f, own in value_names(experiment.matrix).items() if len(own) > 1}
        if not (main and names) or main.result.metric in self._round.disclosure.disputed:
            return []
        factor = max(names, key=lambda f: (len(names[f]), -len("".join(names[f]))))
        lines: dict[str, list[tuple[float, ResultView]]] = {}
        for number in self._round.numbers.values():
            result, params = number.result, experiment.arms[number.result.arm].params
            is_wanted = (result.kind, result.metric, result.slice) == (
                "level",
                main.result.metric,
                None,
            )
            if not is_wanted or result.value is None:
                continue
            if all(params.get(f) in experiment.matrix[f] for f in names):
                at = {f: experiment.matrix[f].index(params.get(f)) for f in names}
                rest = ", ".join(f"{f} {names[f][at[f]]}" for f in names if f != factor)
                lines.setdefault(rest or f"each {factor}", []).append((at[factor], number))
        if not 0 < len(lines) <= _MOST_LINES:
            return []
        ordered = {name: sorted(own, key=lambda point: point[0]) for name, own in lines.items()}
        title = f"{numbers.metric_name(main.result)} by {' and '.join(names)}"
        return [curve(ordered, category_axis(factor, names[factor]), title)]

    @property
    def distributions(self) -> list[Plot]:
        experiment = self._round.experiment
        timings = [
            like
            for like in self._measured()
            if experiment.metrics[like.metric].is_relative
            # The figure pools all trials, which is fair only where a result does so too.
            if not (like.slice or experiment.metrics[like.metric].where or experiment.never_pool)
        ]
        return [distribution(self._samples(like), like) for like in timings[:_MOST_OF_A_KIND]]

    def _main_by_slice(self) -> list[tuple[str, ResultView]]:
        """The main result's quantity on each slice by one tag, with that tag."""
        main = self._main and self._main.result
        return [
            (next(iter(r.slice)), number)
            for number in self._round.numbers.values()
            if main and (r := number.result).slice and len(r.slice) == 1 and not r.between
            if (r.metric, r.arms) == (main.metric, main.arms)
        ]

    def _names_of_analyses(self, rows: Sequence[ResultView]) -> list[str]:
        """Name each analysis by its judge, and by its date too where that is ambiguous."""
        rounds, names = self._round.workspace.ledger.rounds, []
        for row in rows:
            judge = f", judged by {row.result.judge}" if row.result.judge else ""
            names.append(f"{row.made.capitalize()}{judge}")
        return [
            f"{name}, {rounds[row.round].plan.created:%Y-%m-%d %H:%M}"
            if names.count(name) > 1
            else name
            for name, row in zip(names, rows, strict=True)
        ]

    def _measured(self) -> list[Result]:
        """A level of each metric that some run has a score for."""
        return [
            like
            for metric in self._metrics
            if (like := self._round.level_of(metric))
            if any(run.values.get(metric) is not None for run in self._round.run_scores)
        ]

    def _curve(self, drawn: Curves) -> CurveFigure:
        published = self._round
        levels = {
            arm: [(point.x, published.numbers[point.result]) for point in points]
            for arm, points in drawn.arms.items()
        }
        like = next(level.result for own in levels.values() for _, level in own)
        where = f", where {slice_label(published.privacy.tags(drawn.slice))}" if drawn.slice else ""
        name, label, arms = (
            numbers.metric_name(like),
            like.wording.arm,
            self._main.result.arms if self._main else (),
        )
        places = [x for own in levels.values() for x, _ in own]
        across = number_axis(drawn.axis, places, label_each=True)
        sentences, main = [], []
        for each in drawn.crossings:
            labels = {"before": label(each.before), "after": label(each.after)}
            sentences.append(drawn.sentence(each.model_copy(update=labels)))
            if each.shown and {each.before, each.after}.issuperset(arms):
                main.append(sentences[-1].removesuffix("."))
        chart = curve(levels, across, f"{name} by {drawn.axis}{where}", " ".join(sentences))
        crossing = f"On {name}{where}, {', and '.join(main[:_MOST_CROSSINGS])}" if main else ""
        return CurveFigure(chart, drawn.metric, crossing)

    def _samples(self, like: Result) -> dict[str, list[float]]:
        """The values of the trials that count: not those that errata leave out, nor copies."""
        runs_of = AlignedRound(with_errata(self._round.whole)).runs_of
        return {
            arm: [
                v for run in runs_of(arm) for v in run.values(like.metric).tolist() if not isnan(v)
            ]
            for arm in self._round.experiment.arms
        }


def ranking_figure(published: PublishedRound, ranking: Ranking) -> RankingFigure | None:
    """Best first, with each arm's ranks and costs. None where an arm's level is withheld."""
    if ranking.metric in published.disclosure.disputed or not published.is_open:
        return None
    levels = [published.numbers[place.level.id] for place in ranking.places]
    notes = []
    for place, level in zip(ranking.places, levels, strict=True):
        costs = (each.named_value for each in costs_of(published, level.result, level.result.arm))
        notes.append(" · ".join([f"rank {place.ranks}" if place.rank else place.ranks, *costs]))
    where = f", where {slice_label(tags)}" if (tags := levels[0].result.slice) else ""
    sentence = f"On {numbers.metric_name(levels[0].result)}{where}, {ranking.sentence}"
    anchor = addresses.result_anchor(published.privacy.result(ranking.headline).id)
    return RankingFigure(anchor, intervals(levels, notes=notes, remark=HOW_TO_READ), sentence)


def trade_off_of(published: PublishedRound, chosen: str | None = None) -> Plot | None:
    """Quality against cost, for three or more arms. None if either is missing or withheld."""
    matrix = shown_matrix(published)
    if not (matrix and matrix.front) or matrix.cost_metric in published.disclosure.disputed:
        return None
    options = []
    for arm, level in matrix.columns[0].levels.items():
        cost = matrix.costs.get(arm)
        if cost and None not in (level.value, cost.value):
            others = [n for n in costs_of(published, level, arm) if n.result.metric != cost.metric]
            others.sort(key=lambda n: not published.experiment.metrics[n.result.metric].is_timing)
            options.append(Option(published.numbers[level.id], published.numbers[cost.id], others))
    return trade_off(options, matrix.front, chosen)


def _audit_figure(number: ResultView, audit: Audit) -> AuditFigure:
    result = number.result
    own = {"delta" if result.kind == "difference" else "arm_value": audit.value}
    unjudged = {"verdict": None, "expect": None, "thresholds": (), "noise_floor": None}
    corrected = result.model_copy(update=own | {"low": audit.low, "high": audit.high} | unjudged)
    chart = intervals(
        [number] if audit.uncorrected else [number, replace(number, result=corrected)],
        title=f"Audit of the judge on {number.subject}",
        labels=["As the judge has it", "Corrected for the judge's errors"],
        remark=" ".join([f"{labelled(audit)}.", correction(result, audit), *cautions(audit)]),
    )
    rates = errors_table([audit]).rows
    return AuditFigure(chart, [(result.wording.arm(arm), *rest) for arm, *rest in rates])


def spending_by_arm(published: PublishedRound, quality: Result) -> dict[str, str]:
    """Describe each arm's costs, for a metric on which higher is better."""
    arms = quality.arms if quality.better == "higher" else ()
    return {a: " · ".join(n.named_value for n in costs_of(published, quality, a)) for a in arms}
