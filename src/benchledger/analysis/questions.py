"""Lists the results that a round has, in the order that they are shown."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from math import prod
from typing import TYPE_CHECKING

from benchledger.analysis.ranking import preset_matrix
from benchledger.core.result import LEADING, Result, Standing, result_id, slice_label
from benchledger.core.text import natural_order
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Claim, ContractLine
from benchledger.trials.columns import ITEM

if TYPE_CHECKING:
    from benchledger.analysis.rows import RoundRows

MOST_SLICES = 200
"""A tag or a pair of tags with more values than this gets no slices."""

Where = dict[str, str]


@dataclass(frozen=True)
class Question:
    metric: str
    arm: str
    baseline: str | None = None
    where: Where = field(default_factory=dict)
    between: tuple[Where, Where] | None = None
    standing: Standing = "overall"
    name: str | None = None
    claim: Claim | None = None
    contract: tuple[ContractLine, ...] = ()

    @property
    def is_leading(self) -> bool:
        return self.standing in LEADING

    @property
    def is_level(self) -> bool:
        return self.baseline is None and self.between is None

    @property
    def is_slice(self) -> bool:
        return bool(self.where or self.between)

    @property
    def arms(self) -> tuple[str, ...]:
        return (self.arm,) if self.baseline is None else (self.baseline, self.arm)

    @property
    def plain_id(self) -> str:
        slices = [self.where | side for side in self.between] if self.between else [self.where]
        return result_id(self.metric, self.arm, self.baseline, *slices)


def questions(rows: "RoundRows") -> list[Question]:
    """List claims and differences, starting with the main metric's, then levels, then slices."""
    experiment, metrics = rows.experiment, list(rows.estimators)

    def split(general: Iterable[Question]) -> list[Question]:
        return [question for each in general for question in _by_workload(each, rows)]

    claimed = split(
        Question(c.metric, c.arm, experiment.comparator_of(c), c.where, c.between, "claim", name, c)
        for name, c in experiment.claims.items()
    )
    contract = (
        Question(line.metric, arm, None, line.where, contract=(line,))
        for line in experiment.contract
        for arm in experiment.arms_bound_by(line)
    )
    others: dict[str, Question] = {}
    for question in split([*_overall(experiment, {}, "overall"), *contract, *_exploratory(rows)]):
        if (first := others.setdefault(question.plain_id, question)) is not question:
            others[question.plain_id] = replace(first, contract=first.contract + question.contract)
    for index, question in enumerate(claimed):
        if replaced := others.pop(question.plain_id, None):
            claimed[index] = replace(question, contract=replaced.contract)
    return sorted(
        [*claimed, *others.values()],
        key=lambda q: (not q.is_leading, q.is_level and not q.claim, metrics.index(q.metric)),
    )


def lead_questions(experiment: Experiment, results: list[Result]) -> Iterator[Question]:
    """Compare each matrix column's leader with the arms that no result compares it with yet."""
    matrix = preset_matrix(experiment, results)
    for column in matrix.columns if matrix else ():
        for rival in column.uncompared:
            assert matrix and column.leader
            where = column.slice or {}
            yield Question(matrix.metric, column.leader, rival, where, standing="exploratory")


def _overall(experiment: Experiment, where: Where, standing: Standing) -> Iterator[Question]:
    control = experiment.control
    for name, metric in experiment.metrics.items():
        if any(where.get(tag, value) != value for tag, value in metric.where.items()):
            continue
        for arm in dict.fromkeys([control, *experiment.arms]):
            if arm != control and (metric.direction or metric.assumed):
                yield Question(name, arm, control, where, standing=standing)
            yield Question(name, arm, None, where, standing=standing)


def _by_workload(question: Question, rows: "RoundRows") -> Iterator[Question]:
    """Split a question into one for each workload, if the round has several."""
    estimator, ids, tags = rows.estimators[question.metric], rows.ids, rows.tags
    where = estimator.metric.where | question.where
    is_single = estimator.is_paired or len(ids) == 1 or ITEM in where or question.between
    items = [] if is_single else sorted(ids.gather(tags.scope(where).items), key=natural_order)
    if not items:
        yield question
    varying = {tag: value for tag, value in question.where.items() if tag in tags.varying}
    for item in items:
        if question.is_leading or varying == question.where:
            name = question.name and f"{question.name}[{slice_label({ITEM: item})}]"
            yield replace(question, where=varying | {ITEM: item}, name=name)
        else:  # The slice names the workload by itself, unless several have its tags.
            yield replace(question, where=question.where | ({ITEM: item} if items[1:] else {}))


def _exploratory(rows: "RoundRows") -> Iterator[Question]:
    experiment, tags = rows.experiment, rows.tags
    # Workloads are apart already, so only a tag of their trials can be pooled by mistake.
    apart = (tag for tag in experiment.never_pool if rows.is_paired or tag in tags.varying)
    values = {tag: tags.values(tag) for tag in (*experiment.slice_tags, *apart, *tags.added)}
    for chosen in (*combinations(values, 1), *combinations(values, 2)):
        standing: Standing = "post-hoc" if tags.added.keys() & set(chosen) else "exploratory"
        if prod(len(values[tag]) for tag in chosen) > MOST_SLICES:
            continue
        cells = [dict(zip(chosen, v, strict=True)) for v in product(*(values[t] for t in chosen))]
        for where in cells:
            if tags.scope(where).items.size:
                yield from _overall(experiment, where, standing)
        if (len(chosen), len(cells)) == (1, 2) and chosen[0] in tags.fixed and rows.is_paired:
            first, second = sorted(cells, key=lambda where: _contrast_order(where[chosen[0]]))
            yield from _contrasts(experiment, (first, second), standing)


def _contrast_order(value: str) -> tuple[bool, int, str]:
    """Sort whole numbers before text. This fixes a contrast's id and sign, so never change it."""
    is_number = value.isascii() and value.isdecimal() and len(value) < 20
    return not is_number, int(value) if is_number else 0, value


def _contrasts(
    experiment: Experiment, sides: tuple[Where, Where], standing: Standing
) -> Iterator[Question]:
    for (name, metric), arm in product(experiment.metrics.items(), experiment.candidates):
        is_main = name == next(iter(experiment.metrics))
        is_score = is_main or metric.bounds
        if not (is_score and metric.direction) or metric.where.keys() & sides[0].keys():
            continue
        if is_main and arm != experiment.control:
            yield Question(name, arm, experiment.control, between=sides, standing=standing)
        yield Question(name, arm, between=sides, standing=standing)
