"""Which results a round has, in the order that they are shown."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations, product

from benchledger.analysis.aligned import AlignedRound, Tags
from benchledger.analysis.matrix import preset_matrix
from benchledger.core.result import LEADING, Result, Standing, result_id, slice_label
from benchledger.core.text import natural_order
from benchledger.spec.experiment import Experiment
from benchledger.spec.metric import Claim, ContractLine
from benchledger.trials.columns import ITEM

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
    def arms(self) -> tuple[str, ...]:
        return (self.arm,) if self.baseline is None else (self.baseline, self.arm)

    @property
    def plain_id(self) -> str:
        slices = [self.where | side for side in self.between] if self.between else [self.where]
        return result_id(self.metric, self.arm, self.baseline, *slices)


def questions(aligned: AlignedRound, tags: Tags) -> list[Question]:
    """Claims and differences first, the main metric's at the head, then levels, then slices."""
    experiment = aligned.experiment
    claimed = [q for claim in _claims(experiment) for q in _by_workload(claim, aligned, tags)]
    others: dict[str, Question] = {}
    for general in (*_overall(experiment, {}, "overall"), *_contract(experiment)):
        for question in _by_workload(general, aligned, tags):
            earlier = others.get(question.plain_id, replace(question, contract=()))
            others[question.plain_id] = replace(
                earlier, contract=earlier.contract + question.contract
            )
    for general in _exploratory(aligned, tags):
        for question in _by_workload(general, aligned, tags):
            others.setdefault(question.plain_id, question)
    for index, question in enumerate(claimed):
        if replaced := others.pop(question.plain_id, None):
            claimed[index] = replace(question, contract=replaced.contract)
    metrics = list(experiment.metrics)

    def rank(question: Question) -> tuple[bool, bool, int]:
        is_slice = question.standing in ("exploratory", "post-hoc")
        return is_slice, question.is_level and not question.claim, metrics.index(question.metric)

    return sorted([*claimed, *others.values()], key=rank)


def lead_questions(experiment: Experiment, results: list[Result]) -> Iterator[Question]:
    """Compare each matrix column's leader with the arms that no result compares it with yet."""
    matrix = preset_matrix(experiment, results)
    for column in matrix.columns if matrix else ():
        for rival in column.uncompared:
            assert matrix and column.leader
            where = column.slice or {}
            yield Question(matrix.metric, column.leader, rival, where, standing="exploratory")


def _claims(experiment: Experiment) -> Iterator[Question]:
    for name, claim in experiment.claims.items():
        baseline = experiment.comparator_of(claim)
        yield Question(
            claim.metric, claim.arm, baseline, claim.where, claim.between, "claim", name, claim
        )


def _overall(experiment: Experiment, where: Where, standing: Standing) -> Iterator[Question]:
    control = experiment.control
    for name, metric in experiment.metrics.items():
        if any(where.get(tag, value) != value for tag, value in metric.where.items()):
            continue
        for arm in dict.fromkeys([control, *experiment.arms]):
            if arm != control and (metric.direction or metric.assumed):
                yield Question(name, arm, control, where, standing=standing)
            yield Question(name, arm, None, where, standing=standing)


def _contract(experiment: Experiment) -> Iterator[Question]:
    for line in experiment.contract:
        for arm in experiment.arms_bound_by(line):
            yield Question(line.metric, arm, None, line.where, contract=(line,))


def _by_workload(question: Question, aligned: AlignedRound, tags: Tags) -> Iterator[Question]:
    """Split a question into one for each workload, if the round has several."""
    where = aligned.experiment.metrics[question.metric].where | question.where
    is_single = not aligned.workloads or aligned.size == 1 or ITEM in where or question.between
    items = (
        [] if is_single else sorted(aligned.ids.gather(tags.scope(where).items), key=natural_order)
    )
    if not items:
        yield question
    varying = {tag: value for tag, value in question.where.items() if tag in tags.varying}
    if question.standing in ("exploratory", "post-hoc") and varying != question.where:
        # The slice names the workload by itself, unless several have its tags.
        for item in items:
            yield replace(question, where=question.where | ({ITEM: item} if items[1:] else {}))
        return
    for item in items:
        name = question.name and f"{question.name}[{slice_label({ITEM: item})}]"
        yield replace(question, where=varying | {ITEM: item}, name=name)


def _exploratory(aligned: AlignedRound, tags: Tags) -> Iterator[Question]:
    experiment = aligned.experiment
    # Workloads are apart already, so only a tag of their trials can be pooled by mistake.
    apart = (tag for tag in experiment.never_pool if not aligned.workloads or tag in tags.varying)
    names = list(dict.fromkeys([*experiment.slice_tags, *apart, *tags.added]))
    values = {tag: tags.values(tag) for tag in names}
    for chosen in (*combinations(names, 1), *combinations(names, 2)):
        standing: Standing = "post-hoc" if tags.added.keys() & set(chosen) else "exploratory"
        if _cells(values, chosen) > MOST_SLICES:
            continue
        cells = [dict(zip(chosen, v, strict=True)) for v in product(*(values[t] for t in chosen))]
        for where in cells:
            if tags.scope(where).items.size:
                yield from _overall(experiment, where, standing)
        if (
            len(chosen) == 1
            and len(cells) == 2
            and chosen[0] in tags.fixed
            and not aligned.workloads
        ):
            first, second = sorted(cells, key=lambda where: _contrast_order(where[chosen[0]]))
            yield from _contrasts(experiment, (first, second), standing)


def _contrast_order(value: str) -> tuple[bool, int, str]:
    """Sort whole numbers before text. This fixes a contrast's id and sign, so never change it."""
    is_number = value.isascii() and value.isdecimal() and len(value) < 20
    return not is_number, int(value) if is_number else 0, value


def _cells(values: dict[str, list[str]], chosen: tuple[str, ...]) -> int:
    return len(values[chosen[0]]) * (len(values[chosen[1]]) if chosen[1:] else 1)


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
