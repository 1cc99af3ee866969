"""Head-to-head judging: seats two arms' stored answers in both orders, and scores the verdicts.

Each seating is graded like any other answer, so the judge's calls are kept, budgeted and resumed.
"""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchledger.ledger.outputs import TRIAL_FILES, Output, items_of, read_sheets
from benchledger.ledger.records import RunRecord
from benchledger.ledger.spending import total
from benchledger.runner.functions.calls import ANSWER, Row, answers_in
from benchledger.runner.rows_file import amounts_in, rows_of
from benchledger.runner.runs import DISAGREEING, PAIRS
from benchledger.runner.scratch import fresh_folder
from benchledger.spec.experiment import COST, WINS, Experiment
from benchledger.trials.columns import ERROR, ITEM, JUDGE_COST, REASON, REPEAT, STATUS

_WINNER = "winner"
_FIRST_SEATS_SCORE = {"first": 1.0, "second": 0.0, "tie": 0.5}

Answers = tuple[RunRecord, Sequence[Output]]
Grade = Callable[[RunRecord, Sequence[Output]], list[Output]]


class _Place(NamedTuple):
    """Where a trial stands in its run. Two runs' trials in the same place are judged as a pair."""

    execution: int
    """Which of the run's `repeats` it is from."""
    item: str
    repeat: int


@dataclass
class _Trial:
    answer: tuple[Any, ...]
    """Empty if the trial failed."""
    scores: list[float] = field(default_factory=list)
    has_walkover: bool = False
    failure: str | None = None
    verdicts: list[Row] = field(default_factory=list)
    """Only the second arm's trials hold these, so that each is counted and priced once."""
    disagreeing: int = 0


class _Run:
    def __init__(self, experiment: Experiment, answers: Answers, items: Collection[str]) -> None:
        self.record, self.outputs = answers
        executions = sorted({output.record.repeat for output in self.outputs})
        self.by_output = [
            {
                _Place(executions.index(output.record.repeat), *key): _Trial(answer)
                for key, answer in (answers_in(experiment, output) if output.sheets else {}).items()
                if key[0] in items
            }
            for output in self.outputs
        ]
        self.trials = {place: trial for own in self.by_output for place, trial in own.items()}


def seated_answers(answer: tuple[Any, ...]) -> list[Any]:
    """Turn the answer of a seating's row back into the judge's two arguments."""
    return list(json.loads(answer[0]))


def verdict_columns(value: Any) -> Row:
    """Score the first seat from what the judge returned: a verdict, or a dict with a `winner`."""
    columns = value if isinstance(value, dict) else {_WINNER: value}
    score = _FIRST_SEATS_SCORE.get(str(columns.get(_WINNER)).strip().lower())
    if score is None:
        raise ValueError(f'the judge returned {value!r:.80}, not "first", "second" or "tie"')
    return columns | {WINS: score}


class HeadToHead:
    def __init__(self, experiment: Experiment, folder: Path, grade: Grade) -> None:
        self._experiment, self._folder, self._grade = experiment, folder, grade

    def judge(self, answers: Sequence[Answers], items: Collection[str]) -> list[list[Output]]:
        """Judge these items in every run of one arm against every run of the other."""
        runs = [_Run(self._experiment, each, items) for each in answers]
        rivals = [run for run in runs if run.record.arm == runs[0].record.arm]
        for run in (run for run in runs if run not in rivals):
            self._judge_run(run, rivals)
        return [list(map(self._scored, run.outputs, run.by_output)) for run in runs]

    def _judge_run(self, run: _Run, rivals: Sequence[_Run]) -> None:
        seatings, pairs_of_each = [], []
        for rival, (output, trials) in product(
            rivals, zip(run.outputs, run.by_output, strict=True)
        ):
            if pairs := list(_pairs(trials, rival)):
                seatings.append(self._seating(output, pairs, rival.record.position))
                pairs_of_each.append(pairs)
        for graded, pairs in zip(self._grade(run.record, seatings), pairs_of_each, strict=True):
            verdicts = {
                (item, row[REPEAT]): row
                for sheet in graded.grade_sheets
                for item, row in zip(items_of(sheet), rows_of(sheet), strict=True)
            }
            for place, own, other in pairs:
                _score(own, other, *(verdicts[place.item, 2 * place.repeat + n] for n in (0, 1)))

    def _seating(
        self, output: Output, pairs: Sequence[tuple[_Place, _Trial, _Trial]], against: int
    ) -> Output:
        """Write each pair as two rows, one for each order."""
        rows = [
            {
                ITEM: place.item.removeprefix(output.naming.prefix),
                REPEAT: 2 * place.repeat + order,
                ANSWER: json.dumps([*first.answer, *second.answer]),
                "against": against,
            }
            for place, own, other in pairs
            for order, (first, second) in enumerate([(own, other), (other, own)])
        ]
        folder = self._written(rows)
        sheets = read_sheets(folder, self._experiment, output.naming)
        return Output(output.record.model_copy(update={"grades": ()}), folder, sheets)

    def _scored(self, output: Output, trials: dict[_Place, _Trial]) -> Output:
        if not trials:
            return output
        prefix = output.naming.prefix
        folder = self._written(
            [
                {ITEM: place.item.removeprefix(prefix), REPEAT: place.repeat} | self._row(trial)
                for place, trial in trials.items()
            ]
        )
        sheets = read_sheets(folder, self._experiment, output.naming)
        return replace(output, grades=(*output.grades, (folder, sheets)))

    def _row(self, trial: _Trial) -> Row:
        metrics = (*self._experiment.spending_metrics, JUDGE_COST)
        spent = total(
            {JUDGE_COST if metric == COST else metric: amount}
            for verdict in trial.verdicts
            for metric, amount in amounts_in(verdict, metrics).items()
        )
        wins = fmean(trial.scores) if trial.scores else 1.0 if trial.has_walkover else None
        row: Row = {WINS: wins, **spent}
        if trial.failure:
            row |= {WINS: None, STATUS: ERROR, REASON: trial.failure}
        if trial.verdicts:
            counts = {PAIRS: len(trial.scores), DISAGREEING: trial.disagreeing}
            row |= counts | {"verdicts": json.dumps(trial.verdicts)}
        return row

    def _written(self, rows: Sequence[Row]) -> Path:
        folder = fresh_folder(self._folder, "rows")
        text = "".join(f"{json.dumps(row)}\n" for row in rows)
        (folder / TRIAL_FILES[0]).write_text(text, encoding="utf-8")
        return folder


def _pairs(trials: dict[_Place, _Trial], rival: _Run) -> Iterator[tuple[_Place, _Trial, _Trial]]:
    """Yield the trials that both runs answered. An answer against a failed trial is a walkover."""
    for place, own in sorted(trials.items()):
        if other := rival.trials.get(place):
            own.has_walkover |= not other.answer
            other.has_walkover |= not own.answer
            if own.answer and other.answer:
                yield place, own, other


def _score(own: _Trial, other: _Trial, own_first: Row, other_first: Row) -> None:
    verdicts = [own_first, other_first]
    own.verdicts += verdicts
    if failed := [row for row in verdicts if row.get(WINS) is None]:
        own.failure = other.failure = failed[0].get(REASON) or "the judge gave no verdict"
        return
    scores = own_first[WINS], 1 - other_first[WINS]
    own.scores.append(fmean(scores))
    other.scores.append(1 - fmean(scores))
    own.disagreeing += scores[0] != scores[1]
