"""Which figures a round gets, and its table of arms by slice."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import isnan

from benchledger.analysis.aligned import AlignedRound
from benchledger.analysis.curves import Curves, curves
from benchledger.analysis.errata import with_errata
from benchledger.analysis.matrix import Column, Matrix, preset_matrix
from benchledger.core import numbers
from benchledger.core.ranking import HOW_TO_READ, Ranking, rankings, ranks_text
from benchledger.core.result import Audit, Result, slice_label
from benchledger.report.audit import cautions, correction, errors_table, labelled
from benchledger.site import addresses
from benchledger.site.figures.intervals import Intervals, comparable, intervals
from benchledger.site.figures.plots import Plot, curve, distribution, pareto, run_order
from benchledger.site.views.published_round import PublishedRound
from benchledger.site.views.results import ResultView

_MOST_OF_A_KIND = 4
_MOST_ROWS = 16
_MOST_RANKED = 50
_MOST_RANKINGS = 8
_MOST_SLICES = 30


@dataclass(frozen=True)
class RankingFigure:
    anchor: str
    figure: Intervals
    sentence: str

    @property
    def caption(self) -> str:
        return f"{self.sentence}. {HOW_TO_READ}"


@dataclass(frozen=True)
class CurveFigure:
    plot: Plot
    caption: str


@dataclass(frozen=True)
class AuditFigure:
    figure: Intervals
    """The judge's result, above the corrected one."""
    caption: str
    errors: list[tuple[str, ...]]
    """Each arm, with its false passes and false fails."""


class RoundFigures:
    def __init__(self, published: PublishedRound, metrics: Collection[str]) -> None:
        """Only `metrics` are drawn."""
        self._round = published
        own = [number for number in published.numbers.values() if number.result.metric in metrics]
        self._numbers = [number for number in own if number.result.kind == "difference"] or own
        self._metrics = list(dict.fromkeys(number.result.metric for number in own))

    @property
    def forests(self) -> list[Intervals]:
        leading = [n for n in self._numbers if n.result.is_leading]
        return [intervals(group, _MOST_ROWS) for group in comparable(leading)[:_MOST_OF_A_KIND]]

    @property
    def slices(self) -> list[Intervals]:
        """Of the leading result: a matrix shows the other arms better."""
        sliced = [
            number
            for first in (number.result for number in self._numbers[:1])
            for number in self._numbers
            if number.result.standing in ("exploratory", "post-hoc")
            if len(tags := number.result.slice or {}) == 1
            # Those have figures of their own.
            if not tags.keys() & {first.averaged_over, self._round.experiment.axis}
            if (number.result.metric, number.result.arms) == (first.metric, first.arms)
        ]
        return [intervals(group, _MOST_ROWS) for group in comparable(sliced)]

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
    def audits(self) -> list[AuditFigure]:
        leading = (n for n in self._numbers if n.result.is_leading)
        figures = [_audit_figure(n, n.result.audit) for n in leading if n.result.audit]
        return figures[:_MOST_OF_A_KIND]

    @property
    def analyses(self) -> list[Intervals]:
        return analyses_figures(self._numbers[0]) if self._numbers else []

    @property
    def suite(self) -> list[Intervals]:
        """The leading result's average, above each of the groups that it is the average of."""
        first = next(iter(self._numbers), None)
        if first is None or not (tag := first.result.averaged_over):
            return []
        average = first.result
        groups = [
            number
            for number in self._numbers
            if (r := number.result).slice and r.slice.keys() == {tag} and not r.between
            if (r.metric, r.arms) == (average.metric, average.arms)
        ]
        if not comparable([first, *groups]):
            return []
        names = [(number.result.slice or {})[tag] for number in groups]
        shares = (numbers.percent(average.weights.get(name, 0)) for name in names)
        labels = ["Weighted average", *map("{}, weight {}%".format, names, shares)]
        figure = intervals([first, *groups], _MOST_RANKED, labels=labels)
        return [replace(figure, title=f"{first.subject}, by {tag}")]

    @property
    def run_orders(self) -> list[Plot]:
        scores = self._round.run_scores
        return [run_order(scores, like) for like in self._measured()[:2] if len(scores) > 1]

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
            arm: [(point.x, published.numbers[point.result].result) for point in points]
            for arm, points in drawn.arms.items()
        }
        like = next(level for own in levels.values() for _, level in own)
        where = f", where {slice_label(published.privacy.tags(drawn.slice))}" if drawn.slice else ""
        title = f"{numbers.metric_name(like)} by {drawn.axis}{where}"
        crossings = (
            crossing.model_copy(
                update={
                    side: like.wording.arm(getattr(crossing, side)) for side in ("before", "after")
                }
            )
            for crossing in drawn.crossings
        )
        return CurveFigure(
            curve(levels, drawn.axis, title), " ".join(map(drawn.sentence, crossings))
        )

    def _samples(self, like: Result) -> dict[str, list[float]]:
        """The trials that the results count: not those that errata leave out, nor copies."""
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
    notes = [
        " · ".join(
            [
                f"rank {place.ranks}" if place.rank else place.ranks,
                *(
                    number.named_value
                    for number in _costs(published, level.result, level.result.arm)
                ),
            ]
        )
        for place, level in zip(ranking.places, levels, strict=True)
    ]
    where = f", where {slice_label(tags)}" if (tags := levels[0].result.slice) else ""
    sentence = f"On {numbers.metric_name(levels[0].result)}{where}, {ranking.sentence}"
    anchor = addresses.result_anchor(published.privacy.result(ranking.headline).id)
    return RankingFigure(anchor, intervals(levels, _MOST_RANKED, notes=notes), sentence)


def analyses_figures(number: ResultView) -> list[Intervals]:
    """The result above what the other analyses of its answers make of it, if there are any."""
    rows, labels = [number], [f"{number.made.capitalize()}, as shown here"]
    for other in number.relatives:
        if other.result:
            view = ResultView(
                other.result, other.round, number.experiment, other.gated, withdrawn=other.withdrawn
            )
            if len(comparable([number, view])) == 1:
                rows.append(view)
                name = other.round.rpartition("-")[2]
                labels.append(
                    f"{other.made.capitalize()}, in {name}" + ", withdrawn" * view.withdrawn
                )
    if len(rows) == 1 or number.result.value is None:
        return []
    figure = intervals(rows, _MOST_RANKED, labels=labels)
    return [replace(figure, title=f"Every analysis of the same answers, on {number.subject}")]


def _audit_figure(number: ResultView, audit: Audit) -> AuditFigure:
    result = number.result
    own = {"delta" if result.kind == "difference" else "arm_value": audit.value}
    unjudged = {"verdict": None, "expect": None, "thresholds": (), "noise_floor": None}
    corrected = result.model_copy(update=own | {"low": audit.low, "high": audit.high} | unjudged)
    rows = [number, replace(number, result=corrected)][: 1 if audit.uncorrected else 2]
    figure = intervals(rows, 2, labels=["As the judge has it", "Corrected for the judge's errors"])
    said = [f"{labelled(audit)}.", correction(result, audit), *cautions(audit)]
    return AuditFigure(
        replace(figure, title=f"Audit of the judge on {number.subject}"),
        " ".join(said),
        [(result.wording.arm(arm), *rates) for arm, *rates in errors_table([audit]).rows],
    )


def spending_by_arm(published: PublishedRound, quality: Result) -> dict[str, str]:
    """What a better score was bought with."""
    arms = quality.arms if quality.better == "higher" else ()
    return {a: " · ".join(n.named_value for n in _costs(published, quality, a)) for a in arms}


def _costs(published: PublishedRound, own: Result, arm: str) -> list[ResultView]:
    """The arm's levels of what it spends, such as money and time, on the items of `own`."""
    return [
        number
        for number in published.numbers.values()
        if (r := number.result).kind == "level" and (r.arm, r.slice) == (arm, own.slice)
        if r.metric != own.metric and r.better == "lower" and r.range != (0, 1)
    ][:_MOST_OF_A_KIND]


@dataclass(frozen=True)
class MatrixCell:
    number: ResultView | None
    heat: float = 0
    """From 0 for the table's worst to 1 for its best."""
    standing: str = ""


@dataclass(frozen=True)
class MatrixRow:
    arm: str
    ranks: str
    cells: list[MatrixCell]


class MatrixView:
    """A row for each arm, best first: its score, what it spends, and its score in each slice."""

    def __init__(self, published: PublishedRound, matrix: Matrix) -> None:
        self._round = published
        self._matrix = matrix
        self._overall, *self._slices = columns = matrix.columns[: 1 + _MOST_SLICES]
        levels = [level for column in columns for level in column.levels.values()]
        values = [level.value for level in levels if level.value is not None]
        self._ends = min(values, default=0), max(values, default=0)
        self._spent = {
            arm: {
                n.result.metric: n
                for n in _costs(published, published.numbers[level.id].result, arm)
            }
            for arm, level in self._overall.levels.items()
        }
        self._cost_names = {
            metric: numbers.metric_name(number.result)
            for costs in self._spent.values()
            for metric, number in costs.items()
        }
        self.metric = numbers.metric_name(levels[0])
        self.left_out = len(matrix.columns) - len(columns)
        self.qualifier = levels[0].qualifier
        self.result_ids = [level.id for level in levels]

    @property
    def header(self) -> list[str]:
        slices = (self._round.privacy.tags(column.slice or {}) for column in self._slices)
        return [self.metric, *self._cost_names.values(), *map(slice_label, slices)]

    @property
    def rows(self) -> list[MatrixRow]:
        ranks = {arm: level.rank for arm, level in self._overall.levels.items() if level.rank}
        arms = self._matrix.arms
        return [
            MatrixRow(
                self._round.arm_label(arm),
                f"rank {ranks_text(ranks[arm])}" if arm in ranks else "",
                [
                    self._cell(self._overall, arm),
                    *(self._cost(metric, arm) for metric in self._cost_names),
                    *(self._cell(column, arm) for column in self._slices),
                ],
            )
            for arm in sorted(arms, key=lambda arm: ranks[arm].rank if arm in ranks else len(arms))
        ]

    @property
    def pareto(self) -> Plot | None:
        matrix, qualities = self._matrix, self._overall.levels
        if not matrix.front or matrix.cost_metric in self._round.disclosure.disputed:
            return None
        arms = [arm for arm in matrix.arms if arm in qualities and arm in matrix.costs]
        return pareto([(qualities[arm], matrix.costs[arm]) for arm in arms], matrix.front)

    def _cost(self, metric: str, arm: str) -> MatrixCell:
        is_on_front = metric == self._matrix.cost_metric and arm in self._matrix.front
        return MatrixCell(self._spent.get(arm, {}).get(metric), 0, "on the front" * is_on_front)

    def _cell(self, column: Column, arm: str) -> MatrixCell:
        if arm not in column.levels:
            return MatrixCell(None)
        level, (low, high), heat = column.levels[arm], self._ends, 0.0
        if level.value is not None and low < high:
            gain = level.value - low if level.better == "higher" else high - level.value
            heat = round(gain / (high - low), 2)
        leader = column.levels.get(column.leader or "")
        is_level = arm in column.within_noise and leader is not None and leader.value == level.value
        standing = (
            "leads" if arm == column.leader or is_level else "close" * (arm in column.within_noise)
        )
        standing = "invalid" if level.verdict == "invalid" else standing
        return MatrixCell(self._round.numbers[level.id], heat, standing)


def matrix_of(published: PublishedRound) -> MatrixView | None:
    matrix = preset_matrix(published.experiment, published.all_results)
    if matrix is None or matrix.metric in published.disclosure.disputed:
        return None
    return MatrixView(published, matrix)
